"""`bisect`: find the commit that made a case slower."""
