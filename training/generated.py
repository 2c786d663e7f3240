"""Scenes of many small regions, which stand in for the fields that have no train folder."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, spatial
from skimage.measure import label
from skimage.segmentation import find_boundaries

SIDE = 256


def scene(photos, rng):
    """An RGB image and its regions, with 0 on the background if there is one."""
    width = _log_uniform(rng, 11, 64)
    layout = rng.choice([_scattered, _packed, _parcels], p=[0.5, 0.38, 0.12])
    regions = layout(width, rng)
    light = _paint(regions, width, photos, rng)
    light *= np.exp(rng.uniform(0, 0.25) * _clouds(150, rng))[..., None]
    blur = _log_uniform(rng, 0.4, 0.6 + width / 11)
    light = ndimage.gaussian_filter(light, (blur, blur, 0))
    light += rng.normal(0, _log_uniform(rng, 0.001, 0.06), (SIDE, SIDE, 1))
    if rng.random() < 0.25:  # Dim, on a dark field.
        light = np.abs(light - np.median(light) * (regions == 0).any()) * rng.uniform(0.3, 1)
    return (255 * light.clip(0, 1)).astype(np.uint8), regions


def _log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _clouds(size, rng):
    """Smooth noise of about unit variance."""
    coarse = rng.normal(size=(int(SIDE / size) + 2,) * 2).astype(np.float32)
    return np.asarray(Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _scattered(width, rng):
    """Blobs, rods or polygons on a background, many of them touching."""
    canvas = Image.new("I", (SIDE, SIDE))
    count = int(np.clip(_log_uniform(rng, 0.04, 0.9) * (SIDE / width) ** 2, 4, 300))
    corners = rng.choice([24, 4, 6], p=[0.75, 0.13, 0.12])
    longest = rng.choice([1.5, 2.2, 6], p=[0.5, 0.35, 0.15])
    variety, lumpiness, clumping = rng.uniform(0, (0.45, 0.12, 0.6))
    angles = 2 * np.pi * (np.arange(corners) + 0.5) / corners
    centres, radii = np.empty((0, 2)), np.empty(0)
    for _ in range(count):
        radius, centre = width / 2 * np.exp(rng.normal(0, variety)), rng.uniform(0, SIDE, 2)
        if len(radii) and rng.random() < clumping:
            centre = centres[-1] + 0.9 * (radius + radii[-1]) * _turn(rng.uniform(0, 7))[0]
        if (np.linalg.norm(centres - centre, axis=1) < 0.7 * (radii + radius)).any():
            continue
        centres, radii = np.vstack([centres, centre]), np.append(radii, radius)
        lumps = sum(
            rng.normal(0, lumpiness) * np.cos(k * angles + rng.uniform(0, 7)) for k in (2, 3, 5)
        )
        outline = np.c_[np.cos(angles), np.sin(angles)] * (radius * np.exp(lumps))[:, None]
        outline = (
            outline * rng.uniform(1, longest) ** np.array([0.5, -0.5]) @ _turn(rng.uniform(0, 7))
        )
        ImageDraw.Draw(canvas).polygon((outline + centre).ravel().tolist(), len(radii))
    return label(np.asarray(canvas), connectivity=1)


def _packed(width, rng):
    """Cells or grains that fill the frame: a warped Voronoi diagram of uneven density."""
    seeds = rng.uniform(0, SIDE, (int(2.5 * (SIDE / width) ** 2), 2))
    density = rng.uniform(0, 3) * _clouds(2 * width, rng)[tuple(seeds.astype(int).T)]
    seeds = seeds[rng.logistic(size=len(seeds)) < density]
    warp = rng.uniform(0, 0.25) * width * np.stack([_clouds(width, rng) for _ in range(2)], -1)
    places = np.indices((SIDE, SIDE)).transpose(1, 2, 0) + warp
    stretch = _turn(rng.uniform(0, 7)) * np.exp(rng.normal(0, 0.2) * np.array([1, -1]))
    cells = spatial.KDTree(seeds @ stretch).query(places @ stretch)[1] + 1
    for giant in range(rng.integers(1, 7) if rng.random() < 0.5 else 0):
        reach = np.linalg.norm((places - rng.uniform(0, SIDE, 2)) @ stretch, axis=-1)
        cells[reach < width * rng.uniform(0.7, 2.2)] = len(seeds) + 1 + giant
    return label(cells, connectivity=1)


def _parcels(width, rng):
    """Fields, bricks or panels: rows of rectangles."""
    across, along = np.tensordot(_turn(rng.uniform(0, 7)), np.indices((SIDE, SIDE)), 1) + 2 * SIDE
    cuts = np.cumsum(width * rng.uniform(0.5, 1.6, (2, 200)), axis=1)
    rows = np.searchsorted(cuts[0], across)
    columns = np.searchsorted(cuts[1], along * rng.uniform(0.4, 1.2, 201)[rows])
    return label(1 + 201 * rows + columns, connectivity=1)


def _texture(photos, rng):
    """Fine detail of about unit variance: noise, specks, rings, or a photo's."""
    kind = rng.random()
    if kind < 0.3:
        return sum(rng.uniform(0.2, 0.9) * _clouds(size, rng) for size in (1.5, 3, 7))
    if kind < 0.4:
        return rng.choice([-3, 3]) * np.exp(-((3 * _clouds(rng.uniform(3, 6), rng) - 4) ** 2))
    if kind < 0.55:
        return rng.choice([-4, 4]) * (_clouds(rng.uniform(2, 5), rng) - 1).clip(0, 1)
    photo = Image.fromarray(photos[rng.integers(len(photos))][..., 1])
    grey = np.asarray(photo.resize((SIDE, SIDE)), np.float32)
    detail = grey - ndimage.uniform_filter(grey, rng.choice([5, 11, 21]))
    return np.tanh(detail / (2 * detail.std() + 1)) * 2.5


def _paint(regions, width, photos, rng):
    """Regions that differ by their shade, by the walls between them, or by both."""
    count, inside = regions.max() + 1, regions > 0
    depth = ndimage.distance_transform_edt(~find_boundaries(regions)) + 0.5
    depth = np.abs(depth + rng.uniform(0, width / 50) * _clouds(4, rng))
    walled = rng.random() < (0.8 if inside.all() else 0.35)
    tint = rng.choice([0, 0.3, 1])
    variety = rng.uniform(0, 0.1) if walled and rng.random() < 0.7 else rng.uniform(0.06, 0.2)
    variety = max(variety, 0.15) if inside.all() and not walled else variety
    shade = rng.uniform(0.3, 0.75)
    colours = shade + tint * rng.normal(0, 0.12, 3) + variety * rng.normal(size=(count, 1))
    colours += variety * tint * rng.normal(size=(count, 3))
    contrast = rng.choice([-1, 1]) * rng.uniform(0 if walled else 0.1 + variety, 0.55)
    colours[0] = np.clip(shade + contrast + tint * rng.normal(0, 0.1, 3), 0.02, 0.95)
    light = colours[regions]
    if not inside.all():
        dome = rng.uniform(0, 0.7) * np.exp(-depth / (width * rng.uniform(0.05, 0.25)))
        light += dome[..., None] * (colours[0] - light)
    grain = _log_uniform(rng, 0.01, 0.12) * np.exp(rng.normal(0, 0.3, count))
    grain[0] = _log_uniform(rng, 0.002, 0.08)
    detail = np.where(inside, _texture(photos, rng), _texture(photos, rng)) * grain[regions]
    detail += rng.uniform(0, 1) * grain[regions] * _texture(photos, rng)
    detail += rng.uniform(0, 0.06) * _clouds(width / 2, rng)
    if rng.random() < 0.25:  # Relief, as under a slanting light.
        slopes = np.gradient(np.sqrt(np.minimum(depth, width / 3)) * inside)
        detail += np.tensordot(rng.normal(0, 0.3, 2), slopes, 1)
    if inside.all() and width > 24 and rng.random() < 0.3:  # A body within each cell.
        deepest = ndimage.maximum(depth, regions, np.arange(count))[regions]
        detail += rng.normal(0, 0.15) * (depth > rng.uniform(0.65, 0.85) * deepest)
    light += detail[..., None]
    if walled:
        thickness = rng.uniform(0.8, 1.5 + width / 14) * np.exp(0.35 * _clouds(width, rng))
        cover = (rng.uniform(0.6, 1.2) + 0.25 * _clouds(width / 2, rng)).clip(0.1, 1)
        wall = shade + rng.choice([-1, 1], p=[0.6, 0.4]) * rng.uniform(0.1 + 2 * grain.mean(), 0.6)
        wall = wall + tint * rng.normal(0, 0.15, 3) + 0.8 * detail[..., None]
        light += (cover * np.exp(-((depth / thickness) ** 2)))[..., None] * (wall - light)
    return light
