"""The default superpixels on a CUDA device, for a batch of images at once."""
