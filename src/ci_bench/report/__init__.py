"""One view model, rendered for the terminal and as Markdown, JSON, CSV and HTML."""
