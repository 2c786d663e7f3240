"""Reading and writing images and labels."""
