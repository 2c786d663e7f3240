"""The public functions: each checks its input, then calls an algorithm."""
