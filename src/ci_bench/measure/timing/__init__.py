"""Giving cases their turns in fresh workers, until each is settled."""
