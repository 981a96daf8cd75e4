"""One module for each job of the command line, joining the layers below."""
