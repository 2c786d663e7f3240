"""Finding the foods, or other objects that a model was trained for, among superpixels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
