"""Commands, from the controller: their numbers, their cases, and their runs in turn."""
