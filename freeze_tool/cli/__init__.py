"""Each command has one thin module here. This is the only code that prints or exits."""
