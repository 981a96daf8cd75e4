"""One module for each tool that is scored."""
