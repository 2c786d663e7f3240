"""More varied dishes than the train folders hold: foods that touch, soups, packages and smears.

The sizes, in pixels, and the ranges of the random draws were set by hand.
"""

import string
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont
from scipy import ndimage

import wavecut

_FONTS = sorted(Path(matplotlib.get_data_path()).glob("fonts/ttf/DejaVuS*[dfe].ttf"))


def read_set(folder, masks="masks"):
    """(path, image, mask) for each photo."""
    return [
        (path, wavecut.read_image(path), wavecut.read_labels(folder / f"{masks}/{path.stem}.png"))
        for path in sorted(folder.glob("images/*"))
    ]


def heaped(image, mask, donors, rng):
    """With foods from other photos laid against its own, and then `reframed`."""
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
    return reframed(image, mask, rng)


def reframed(image, mask, rng):
    """Zoomed, mirrored and lit anew."""
    size = np.array(mask.shape[::-1])
    side = size * np.exp(rng.uniform(-0.4, 0.4))
    margins = [(length // 2,) * 2 for length in mask.shape]
    corner = size // 2 + (size - side) * rng.uniform(0.45, 0.55, 2)
    # Mirroring fills the frame of a wider view.
    image = np.pad(image, [*margins, (0, 0)], "symmetric")
    mask = np.pad(mask, margins, "symmetric").astype(np.int32)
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
    field = ndimage.gaussian_filter(rng.normal(size=shape), size, truncate=3)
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


def _resized(image, mask, size):
    picture = Image.fromarray(image).resize(size, Image.Resampling.BICUBIC)
    labels = Image.fromarray(mask.astype(np.int32)).resize(size, Image.Resampling.NEAREST)
    return np.asarray(picture), np.asarray(labels)


def mosaic(four):
    """Four photos as one, in which their foods are as small as those on a tray."""
    images, masks = zip(
        *(_resized(image, mask, (256, 192)) for _, image, mask in four), strict=True
    )
    masks = [np.where(mask, 4 * mask - index, 0) for index, mask in enumerate(masks)]
    return tuple(np.vstack([np.hstack(each[:2]), np.hstack(each[2:])]) for each in (images, masks))


def _laid(image, mask, thing, centre, rng):
    """With an RGBA picture as a new food, turned at random, in the photo's light and with a shadow."""
    thing = thing.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
    layer = Image.new("RGBA", mask.shape[::-1])
    layer.paste(thing, tuple((centre[::-1] - np.array(thing.size) / 2).astype(int)))
    layer = np.asarray(layer.filter(ImageFilter.GaussianBlur(0.5)), float)
    cover = ndimage.gaussian_filter(layer[..., 3] / 255, 0.6)
    shadow = ndimage.gaussian_filter(np.roll(cover, rng.integers(-5, 6, 2), (0, 1)), 3)
    light = np.percentile(image[::4, ::4], 97, axis=(0, 1)) / 255 * rng.uniform(0.85, 1.15)
    under = image * (1 - rng.uniform(0.15, 0.5) * shadow[..., None])
    image = under + cover[..., None] * (layer[..., :3] * light - under)
    return image.clip(0, 255).astype(np.uint8), np.where(cover > 0.5, int(mask.max()) + 1, mask)


def _cut_out(donors, side, rng):
    """A food that its photo's frame hardly cuts, as an RGBA picture of about this side."""
    while True:
        _, image, mask = donors[rng.integers(len(donors))]
        food = mask == rng.choice(mask[mask > 0]) if mask.any() else mask > 0
        if food.sum() > 3000 and food.sum() - food[2:-2, 2:-2].sum() < 100:
            thing = Image.fromarray(np.dstack([image, food * np.uint8(255)]))
            thing = thing.crop(thing.getbbox())
            scale = side / np.sqrt(thing.width * thing.height)
            return thing.resize(
                (max(int(thing.width * scale), 1), max(int(thing.height * scale), 1))
            )


def _free_place(mask, rng):
    points = (rng.uniform(0.2, 0.8, (6, 2)) * mask.shape).astype(int)
    return points[ndimage.distance_transform_cdt(mask == 0)[tuple(points.T)].argmax()]


def served(image, mask, donors, rng):
    """With other kitchens' foods over and beside its own, or a tray would hold only its few."""
    for value in rng.permutation(np.unique(mask[mask > 0]))[:3]:
        places = np.argwhere(mask == value)
        if len(places):
            side = max(np.sqrt(len(places)), 50)
            centre = places.mean(axis=0) + rng.normal(0, 0.35 * side, 2)
            thing = _cut_out(donors, side * rng.uniform(0.8, 1.4), rng)
            image, mask = _laid(image, mask, thing, centre, rng)
    thing = _cut_out(donors, len(mask) * rng.uniform(0.1, 0.25), rng)
    return _laid(image, mask, thing, _free_place(mask, rng), rng)


def _package(donors, rng):
    """A pot's lid or a carton, printed with colours, a food and made-up words."""
    width, is_carton = 200, rng.random() < 0.45
    height = int(width * (rng.uniform(1.2, 2) if is_carton else rng.uniform(1, 1.1)))
    white = tuple(rng.integers(225, 256) - rng.integers(0, 12, 3))
    inks = [tuple((255 * rng.random(3) ** 1.5).astype(int)) for _ in range(2)]
    inks += [(20, 60, 170), white]
    face = Image.new("RGB", (width, height), white if rng.random() < 0.65 else inks[0])
    draw = ImageDraw.Draw(face)
    for _ in range(rng.integers(1, 4)):
        middle, reach = rng.random(2) * face.size, rng.uniform((40, 12), (200, 60))
        shape = draw.ellipse if rng.random() < 0.6 else draw.rectangle
        shape([*(middle - reach), *(middle + reach)], inks[rng.integers(4)])
    if rng.random() < 0.6:
        food = _cut_out(donors, rng.uniform(40, 90), rng)
        face.paste(food, tuple((rng.uniform(0.1, 0.6, 2) * face.size).astype(int)), food)
    for size in (rng.uniform(32, 56), *rng.uniform(9, 26, rng.integers(2, 7))):
        word = "".join(rng.choice(list(string.ascii_letters), int(rng.uniform(160, 260) / size)))
        font = ImageFont.truetype(_FONTS[rng.integers(len(_FONTS))], size)
        place = width * rng.uniform(0.45, 0.55), height * rng.uniform(0.15, 0.85)
        draw.text(place, word, inks[rng.integers(4)], font, "mm")
    corner = 4 if is_carton else rng.choice([30, 50, 100])
    outline = Image.new("L", face.size)
    ImageDraw.Draw(outline).rounded_rectangle((0, 0, *face.size), corner, 255)
    if not is_carton:
        draw.rounded_rectangle((0, 0, *face.size), corner, None, white, rng.integers(4, 22))
    folds = 1 + rng.uniform(0.02, 0.08) * _clouds((height, width), rng.uniform(4, 25), rng)
    face = Image.fromarray((np.asarray(face) * folds[..., None]).clip(0, 255).astype(np.uint8))
    # Its side is the face again, darker, drawn many times on the way down to the tray.
    whole, depth = Image.new("RGBA", (width + 70, height + 70)), rng.uniform(0, 70, 2)
    side = ImageEnhance.Brightness(face).enhance(rng.uniform(0.6, 0.9))
    for share in np.linspace(1, 0, 30):
        whole.paste(side if share else face, tuple((depth * share).astype(int)), outline)
    return whole


def _milk(rng):
    """A cup of milk or yoghurt, from above."""
    y, x = np.indices((200, 200)) / 100 - 1
    shift, level = rng.uniform(-0.12, 0.12, 2), rng.uniform(0.7, 0.85)
    outer, inner = np.hypot(y, x), np.hypot(y - shift[0], x - shift[1])
    rings = np.interp(
        outer + 0.02 * _clouds(y.shape, 15, rng), np.linspace(0.6, 1, 9), rng.random(9)
    )
    wall = (0.55 + 0.4 * rings)[..., None] * rng.uniform(0.85, 1, 3)
    milk = (1 - 0.12 * (inner / level) ** 6)[..., None] * [1, 0.99, rng.uniform(0.85, 0.98)]
    colours = np.where((inner < level)[..., None], milk, wall)
    return Image.fromarray((255 * np.dstack([colours, outer < 1]).clip(0, 1)).astype(np.uint8))


def with_packages(image, mask, donors, rng):
    """With a pot, a carton or a cup of milk, or two."""
    for _ in range(rng.integers(1, 3)):
        thing = _milk(rng) if rng.random() < 0.2 else _package(donors, rng)
        scale = len(mask) * rng.uniform(0.14, 0.3) / thing.width
        thing = thing.resize((int(thing.width * scale), int(thing.height * scale)))
        image, mask = _laid(image, mask, thing, _free_place(mask, rng), rng)
    return image, mask


def with_porridge(image, mask, donors, rng):
    """With one food replaced by a wet, glinting mash of another, which fills its dish."""
    value = rng.choice(mask[mask > 0])
    places = np.argwhere(mask == value)
    offsets = np.indices(mask.shape) - places.mean(axis=0)[:, None, None]
    radii = (rng.uniform(2.1, 2.6) * places.std(axis=0)).clip(40, 120)[:, None, None]
    reach = (np.abs(offsets / radii) ** rng.choice([2, rng.uniform(3, 8)])).sum(axis=0)
    pool = (reach < 1) & (mask == 0) | (mask == value)
    # Stirring hides the mirroring, which would look like a cloth's pattern.
    stirred = np.indices(mask.shape) + [14 * _clouds(mask.shape, 14, rng) for _ in mask.shape]
    stirred = tuple(each.astype(int) % n for each, n in zip(stirred, mask.shape, strict=True))
    grain = _food_texture(donors, mask.shape, rng)[stirred].astype(np.float32)
    grain = ndimage.gaussian_filter(grain - grain.mean(axis=(0, 1)), (0.7, 0.7, 0))
    grain *= rng.uniform(4, 14) / grain.std()
    tint = rng.uniform(0, 1) ** 2 * rng.uniform((0, -0.25, -0.7), (0.2, 0, -0.3))
    light = np.percentile(image[::4, ::4], 90)
    mash = rng.uniform(0.5, 0.95) * light * (1 + tint) + (grain + grain[..., 1:2]) / 2
    for _ in range(rng.integers(1, 4)):
        bits = (_clouds(mask.shape, rng.uniform(1.5, 5), rng) - rng.uniform(1, 2.4)).clip(0, 0.5)
        cover = bits[..., None] * rng.uniform(0.6, 1.6)
        mash += cover * (_food_texture(donors, mask.shape, rng) - mash)
    glints = (_clouds(mask.shape, 1, rng) + 0.5 * _clouds(mask.shape, 12, rng) - 2.2).clip(0, 1)
    mash += (rng.uniform(0, 120) * glints - rng.uniform(0, 25) * reach.clip(0, 1))[..., None]
    cover = ndimage.gaussian_filter(pool * 1.0, 1.2)[..., None]
    image = (image + cover * (mash - image)).clip(0, 255).astype(np.uint8)
    return image, np.where(pool, value, mask)


def eaten(image, mask, rng):
    """With most foods partly or wholly gone, and their sauce left on the dish, which is no food."""
    gone = np.zeros(mask.shape, bool)
    stains = np.zeros(image.shape)
    for value in rng.permutation(np.unique(mask[mask > 0]))[:2]:
        food = mask == value
        depth = ndimage.gaussian_filter(food * 1.0, 12)
        rest = depth + 0.3 * _clouds(mask.shape, 14, rng)
        gone |= food & (
            rest < np.quantile(rest[food], rng.choice([1, rng.uniform(0.4, 0.85)])) + 1e-9
        )
        streaks = _clouds(mask.shape, rng.uniform(2, 10, 2), rng)
        streaks += rng.uniform(0.2, 0.7) * _clouds(mask.shape, rng.uniform(0.7, 1.5), rng)
        film = (rng.uniform(0.2, 0.7) * streaks + rng.uniform(1.8, 3.2) * depth**0.5 - 1.3).clip(0)
        own = np.median(image[food], axis=0) + 1
        sauces = [0.9 * own / own.max(), (0.88, 0.4, 0.15), (0.65, 0.45, 0.22), (0.6, 0.62, 0.25)]
        sauce = np.log(sauces[rng.choice(4, p=[0.35, 0.35, 0.15, 0.15])])
        stains += (film * (depth > 0.01))[..., None] * sauce * rng.uniform(0.4, 1)
    mask = np.where(gone, 0, mask)
    bare = ndimage.binary_dilation(gone, iterations=7) & (mask == 0)
    dish = ndimage.binary_dilation(bare, iterations=6) & ~bare & (mask == 0)
    known = np.dstack([image * dish[..., None], dish]).astype(np.float32)[::4, ::4]
    spread = ndimage.gaussian_filter(known, (5, 5, 0), truncate=10)
    spread = ndimage.zoom(spread[..., :3] / spread[..., 3:].clip(1e-30), (4, 4, 1), order=1)
    cover = ndimage.gaussian_filter(bare * 1.0, 1.5)[..., None] * (mask == 0)[..., None]
    image = image + cover * (spread[: len(mask), : mask.shape[1]] - image)
    return (image * np.exp(stains * (mask == 0)[..., None])).clip(0, 255).astype(np.uint8), mask
