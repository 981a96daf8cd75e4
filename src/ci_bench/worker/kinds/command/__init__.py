"""Commands: any program, run whole in each checkout."""
