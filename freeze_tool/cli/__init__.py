"""One thin module a command. The only code that prints or exits."""
