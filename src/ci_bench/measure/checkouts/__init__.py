"""Each side's files: exporting base, building it, and proving whose code ran."""
