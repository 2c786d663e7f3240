"""A local page for checking and correcting the results in an output folder."""
