"""Scoring saved labels, and comparing methods on a data set."""
