"""The devices of this machine: which work, having them to ourselves, and their health."""
