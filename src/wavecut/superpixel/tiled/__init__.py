"""Superpixels for an image that is never whole in memory. `tasks` has the method."""
