"""Discovery and timing, inside the user's interpreter. Standard library only."""
