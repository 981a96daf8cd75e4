"""When each case changed: change points, the `history` command and the dashboard."""
