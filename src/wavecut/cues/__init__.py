"""What the methods see of an image: its scales, colours and textures."""
