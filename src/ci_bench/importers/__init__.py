"""Reading what other tools wrote: one module for each format, and `files` to tell them apart."""
