"""One module a command, each with a function called `command`."""
