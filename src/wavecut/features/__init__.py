"""What the methods measure in an image: colour, texture, edges and DINOv2's features."""
