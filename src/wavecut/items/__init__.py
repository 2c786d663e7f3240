"""Finding the foods, or other objects that a model was trained for, among superpixels."""
