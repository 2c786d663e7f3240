"""From labels to the graph of their regions."""
