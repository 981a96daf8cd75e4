"""`doctor`: whether this machine can be trusted to measure."""
