"""Single operations, in torch and MLX."""
