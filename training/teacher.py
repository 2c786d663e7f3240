"""What the edge network learns from a larger model: DINOv2's features, and `deep`'s regions."""

import hashlib

import numpy as np
from fields import Example
from PIL import Image

import wavecut
from wavecut.core.image import as_raster, as_values
from wavecut.features import dino

#: The photos without masks are shrunk to about the size of those of BSDS500.
PIXELS = 170_000
#: These cuts stand in for as many annotators.
THRESHOLDS = 0.3, 0.42, 0.55, 0.68


def with_patches(examples, work, features=dino.patch_features):
    """With DINOv2's features, which are kept in the folder `work`."""
    for example in examples:
        digest = hashlib.sha256(example.image.tobytes()).hexdigest()[:16]
        saved = work / f"{features.__name__}_{digest}.npy"
        if not saved.exists():
            patches = features(as_raster(as_values(example.image)))
            np.save(saved, patches.astype(np.float16))
        yield example._replace(patches=np.load(saved))


def taught_examples(data):
    """Photos without masks, model-labelled by the `deep` method as it is installed."""
    food = sorted(data.glob("food/unlabelled/*.jpg"))[::6]
    for path in [*sorted(data.glob("everyday/*.jpg")), *food]:
        photo = Image.fromarray(wavecut.read_image(path)).convert("RGB")
        zoom = min((PIXELS / photo.width / photo.height) ** 0.5, 1)
        image = np.array(
            photo.resize([round(zoom * n) for n in photo.size], Image.Resampling.LANCZOS)
        )
        tree = wavecut.hierarchy(image, "deep", n_segments=800)
        yield Example(image, np.stack([tree.cut(threshold=each) for each in THRESHOLDS]))


def reduced(groups, channels):
    """Lists of examples, with the principal components of their patches at a mean variance of 1."""
    rows = [each.patches.reshape(-1, dino.CHANNELS)[::7] for group in groups for each in group]
    rows = np.concatenate(rows, dtype=np.float32)
    mean, (variances, axes) = rows.mean(axis=0), np.linalg.eigh(np.cov(rows.T))
    axes = (axes[:, -channels:] / np.sqrt(variances[-channels:].mean())).astype(np.float32)
    return [
        [each._replace(patches=(each.patches - mean) @ axes) for each in group] for group in groups
    ]
