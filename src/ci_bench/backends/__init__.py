"""One module for each device family, behind one Protocol."""
