"""The store's history as a static site."""
