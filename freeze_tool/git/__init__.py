"""Read repositories and their history. No other package spells a `git log` or a `git blame`."""
