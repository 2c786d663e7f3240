"""More varied dishes than the train folders hold: foods that touch, soups and smears.

The sizes, in pixels, and the ranges of the random draws were set by hand.
"""

import numpy as np
from PIL import Image, ImageEnhance
from scipy import ndimage

import wavecut


def read_set(folder, masks="masks"):
    """(path, image, mask) for each photo."""
    return [
        (path, wavecut.read_image(path), wavecut.read_labels(folder / f"{masks}/{path.stem}.png"))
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
        radii = food.std(axis=0) + beside.std(axis=0)
        reach = 1.3 * radii * direction / np.linalg.norm(direction)
        places = food + (beside.mean(axis=0) - food.mean(axis=0) + reach).astype(int)
        inside = ((places >= 0) & (places < mask.shape)).all(axis=1)
        image[tuple(places[inside].T)] = donor[tuple(food[inside].T)]
        mask[tuple(places[inside].T)] = mask.max() + 1
    size = np.array(mask.shape[::-1])
    side = size * np.exp(rng.uniform(-0.4, 0.6))
    margins = [(length // 2,) * 2 for length in mask.shape]
    corner = size // 2 + (size - side) * rng.uniform(0.45, 0.55, 2)
    # Mirroring fills the frame of a wider view, and each mirrored food is another one.
    image, mask = np.pad(image, [*margins, (0, 0)], "symmetric"), np.pad(mask, margins, "symmetric")
    across, down = ((np.arange(2 * n) + n // 2) // n for n in size)
    copies = 3 * down[: len(mask), None] + across[: mask.shape[1]]
    mask = np.where(mask, mask + mask.max() * copies, 0).astype(np.int32)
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


def _food_texture(donors, shape, rng):
    """The middle of some food, mirrored to fill `shape`."""
    while True:
        _, image, mask = donors[rng.integers(len(donors))]
        depth = ndimage.distance_transform_cdt(np.pad(mask > 0, 1))[1:-1, 1:-1]
        if (reach := depth.max() - 1) >= 20:
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            patch = image[y - reach : y + reach, x - reach : x + reach]
            filled = np.pad(patch, [(0, length) for length in (*shape, 0)], "symmetric")
            return filled[: shape[0], : shape[1]]


def _clouds(shape, size, rng):
    field = ndimage.gaussian_filter(rng.normal(size=shape), size)
    return field / field.std()


def with_soup(image, mask, donors, rng):
    """With the largest food drowned in cloudy liquid, in which a few bits float."""
    drowned = np.bincount(mask.ravel(), minlength=2)[1:].argmax() + 1
    places = np.argwhere(mask == drowned)
    offsets = np.indices(mask.shape) - places.mean(axis=0)[:, None, None]
    radii = (2.1 * places.std(axis=0)).clip(50, 115)[:, None, None]
    pool = (np.abs(offsets / radii) ** rng.uniform(2, 6)).sum(axis=0) < 1
    pool = pool & (mask == 0) | (mask == drowned)
    sunk = ndimage.gaussian_filter(_food_texture(donors, mask.shape, rng) * 1.0, (1, 1, 0))
    grey, tint = rng.uniform(0.6, 1) * np.median(image[pool]), rng.uniform(0, 1) ** 2
    liquid = grey * (1 + tint * np.array([0.15, -0.1, -0.5]))
    liquid = liquid + rng.uniform(0.25, 0.7) * (sunk - sunk.mean(axis=(0, 1)))
    clouds = _clouds(mask.shape, rng.uniform(2, 5), rng)
    bits = (clouds - rng.uniform(1.6, 2.6)).clip(0, 0.3)[..., None] * 2.5
    liquid += bits * (_food_texture(donors, mask.shape, rng) - liquid)
    cover = ndimage.gaussian_filter(pool * 1.0, 1.5)[..., None]
    image = (image + cover * (liquid - image)).clip(0, 255).astype(np.uint8)
    return image, np.where(pool, drowned, mask)


def with_smear(image, mask, rng):
    """With what a sauce leaves on an emptied dish, which is no food."""
    points = (rng.uniform(0.25, 0.7, (30, 2)) * mask.shape).astype(int)
    centre = points[ndimage.distance_transform_edt(mask == 0)[tuple(points.T)].argmax()]
    offsets = np.indices(mask.shape) - centre[:, None, None]
    streaks = _clouds(mask.shape, rng.uniform(2, 12, 2), rng) + 0.7 * _clouds(mask.shape, 1.2, rng)
    streaks += rng.uniform(0.5, 1.8)
    film = (streaks - 2.5 * (np.hypot(*offsets) / rng.uniform(70, 140)) ** 2).clip(0, 1.5)
    red, brown, green = [0.85, 0.35, 0.15], [0.6, 0.4, 0.2], [0.55, 0.6, 0.2]
    sauce = np.array([red, brown, green])[rng.choice(3, p=[0.6, 0.25, 0.15])]
    return (image * sauce ** (film * (mask == 0))[..., None]).astype(np.uint8)
