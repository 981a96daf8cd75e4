"""What there is to measure, on head and on base."""
