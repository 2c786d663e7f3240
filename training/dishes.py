"""More varied dishes from the food trays, in which foods seldom touch."""

import numpy as np
from PIL import Image, ImageEnhance

import wavecut


def read_set(folder, truths="masks"):
    """(path, image, mask) for each photo."""
    return [
        (path, wavecut.read_image(path), wavecut.read_labels(folder / f"{truths}/{path.stem}.png"))
        for path in sorted(folder.glob("images/*"))
    ]


def heaped(image, mask, donors, rng):
    """With foods from other photos laid against its own; then zoomed, mirrored and lit anew."""
    image, mask = image.copy(), mask.copy()
    for _ in range(2):
        _, donor, donor_mask = donors[rng.integers(len(donors))]
        if not (mask.any() and donor_mask.any()):
            continue
        food = np.argwhere(donor_mask == rng.choice(np.unique(donor_mask)[1:]))
        beside = np.argwhere(mask == rng.choice(np.unique(mask)[1:]))
        direction = rng.normal(size=2)
        reach = (
            1.3 * (food.std(axis=0) + beside.std(axis=0)) * direction / np.linalg.norm(direction)
        )
        places = food + (beside.mean(axis=0) - food.mean(axis=0) + reach).astype(int)
        inside = ((places >= 0) & (places < mask.shape)).all(axis=1)
        image[tuple(places[inside].T)] = donor[tuple(food[inside].T)]
        mask[tuple(places[inside].T)] = mask.max() + 1
    size = np.array(mask.shape[::-1])
    side, margins = (
        size * np.exp(rng.uniform(-0.4, 0.6)),
        [(length // 2,) * 2 for length in mask.shape],
    )
    corner = size // 2 + (size - side) * rng.uniform(0.45, 0.55, 2)
    # Mirroring fills the frame of a wider view, and each mirrored food is another one.
    image, mask = np.pad(image, [*margins, (0, 0)], "symmetric"), np.pad(mask, margins, "symmetric")
    tiles = np.add.outer(
        *(
            step * ((np.arange(2 * n) + n // 2) // n)
            for step, n in zip((3, 1), size[::-1], strict=True)
        )
    )
    mask = np.where(mask, mask + mask.max() * tiles[: len(mask), : mask.shape[1]], 0).astype(
        np.int32
    )
    box = (*corner, *(corner + side))
    picture = Image.fromarray(image).resize(tuple(size), Image.Resampling.BICUBIC, box)
    picture = ImageEnhance.Color(picture).enhance(rng.uniform(0.6, 1.4))
    gains = np.exp(rng.normal(0.15, 0.15) + rng.normal(0, 0.07, 3))
    mask = np.asarray(Image.fromarray(mask).resize(tuple(size), Image.Resampling.NEAREST, box))
    return (np.asarray(picture) * gains).clip(0, 255).astype(np.uint8)[:, ::-1], mask[:, ::-1]


def empty_crop(image, mask, rng, side=130):
    """A square with no food in or near it, from as close to the food as chance brings; or None."""
    for spread in np.linspace(0.05, 0.5, 200):
        room = np.array(mask.shape) - side
        top, left = (room * (0.5 + rng.uniform(-spread, spread, 2))).astype(int)
        if not mask[max(top - 8, 0) : top + side + 8, max(left - 8, 0) : left + side + 8].any():
            return image[top : top + side, left : left + side]
    return None
