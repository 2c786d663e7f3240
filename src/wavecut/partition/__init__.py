"""From cues to superpixels."""
