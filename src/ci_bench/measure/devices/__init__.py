"""What the controller sees of this machine's devices: their health and their free memory."""
