"""Checking what callers pass, and bringing it to the form that the algorithms take."""
