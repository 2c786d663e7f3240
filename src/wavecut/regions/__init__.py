"""From a region graph to nested regions."""
