"""One view model, rendered for the terminal, as Markdown and as JSON."""
