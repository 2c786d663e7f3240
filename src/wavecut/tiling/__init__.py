"""Superpixels for an image that is never whole in memory. `flow` has the method."""
