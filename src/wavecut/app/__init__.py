"""The `wavecut` command. It reaches the algorithms only through the public functions."""
