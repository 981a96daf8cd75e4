"""Each command parses its flags, calls one function and prints. Late imports keep --help quick."""
