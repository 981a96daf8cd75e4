"""`doctor --github`: what a first run on GitHub needs, from the workflows and from the API."""
