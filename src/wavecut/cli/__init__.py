"""The `wavecut` command."""
