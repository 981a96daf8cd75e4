"""Where the time of one callable goes. It runs after timing has ended."""
