"""The layers of a small transformer, for torch and for MLX."""
