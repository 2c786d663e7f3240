"""The columns of a region's place, size and shape, with scikit-image's names and definitions."""

import math

import numpy as np

from wavecut.core.description import Description
from wavecut.measure.moments import Moments
from wavecut.measure.outline import perimeters, surface_areas
from wavecut.measure.totals import Table, Totals


def position_columns(
    position: Moments, shape: tuple[int, ...], spacing: np.ndarray | None
) -> Table:
    """As in scikit-image, `spacing` scales the area and the centroid, but not the box."""
    pixels, centroids = position.number, position.mean()
    table = {"area": pixels}
    if spacing is not None:
        table, centroids = (
            {"area": pixels * spacing.prod(), "num_pixels": pixels},
            centroids * spacing,
        )
    table["share"] = pixels / math.prod(shape)
    places = {"min": position.least, "max": position.greatest, "centroid": centroids}
    for name, place in places.items():
        table[f"{name}_y"], table[f"{name}_x"] = place[:, -2], place[:, -1]
    if len(shape) == 3:
        table |= {f"{name}_z": place[:, 0] for name, place in places.items()}
    return table


def physical_columns(totals: Totals, description: Description) -> Table:
    """The place on the map and the area or volume, as far as the file gives them."""
    if not (description.georeference or description.spacing):
        return {}
    table, centroids = {}, totals["position"].mean()
    if (places := description.map_positions(centroids)) is not None:
        table["map_x"], table["map_y"] = places.T
    if (sizes := description.pixel_sizes(centroids)) is not None:
        areas = totals.get("ground_areas", totals["position"].number * sizes)
        if places is not None:
            table["map_area"] = areas
        if description.size_unit or places is None:
            table[_with_unit("area", description, centroids.shape[1])] = areas
    return table


def _with_unit(name: str, description: Description, power: int) -> str:
    unit = description.size_unit[:-1] or "units"
    return f"{name}_{unit}{power if power > 1 else ''}"


def shape_columns(totals: Totals, description: Description, spacing: np.ndarray | None) -> Table:
    """Lengths are in pixels or by `spacing`, and again in the file's unit if it has one.

    Ratios and angles need no unit, so they are those of the true shape.
    """
    ndim = totals["position"].least.shape[1]
    lengths, ratios = _shape(totals, np.ones(ndim) if spacing is None else spacing)
    steps = description.pixel_steps(totals["position"].mean()) if spacing is None else None
    if steps is not None:
        physical, ratios = _shape(totals, steps)
        for name, column in physical.items():
            lengths[_with_unit(name, description, 2 if name == "surface_area" else 1)] = column
    return lengths | ratios


def _shape(totals: Totals, steps: np.ndarray) -> tuple[Table, Table]:
    """The columns with a unit and those without, for one size of pixel or one for each region."""
    position = totals["position"]
    covariance = position.covariance() * steps[..., :, None] * steps[..., None, :]
    size = position.number * steps.prod(axis=-1)
    if steps.shape[-1] == 3:
        return _shape_in_volume(size, covariance, surface_areas(totals["outline"], steps))
    return _shape_in_plane(size, covariance, perimeters(totals["outline"], steps))


def _shape_in_plane(
    area: np.ndarray, covariance: np.ndarray, perimeter: np.ndarray
) -> tuple[Table, Table]:
    yy, yx, xx = covariance[:, 0, 0], covariance[:, 0, 1], covariance[:, 1, 1]
    gap = np.hypot(yy - xx, 2 * yx)  # Between the two eigenvalues.
    major, minor = (yy + xx + gap) / 2, ((yy + xx - gap) / 2).clip(0)
    diagonal = np.where(yx > 0, np.pi / 4, -np.pi / 4)
    lengths = {
        "perimeter": perimeter,
        "axis_major_length": 4 * np.sqrt(major),
        "axis_minor_length": 4 * np.sqrt(minor),
        "equivalent_diameter_area": np.sqrt(4 / np.pi * area),
    }
    return lengths, {
        "compactness": np.minimum(4 * np.pi * area / perimeter**2, 1),
        "eccentricity": np.sqrt(np.where(major > 0, 1 - minor / major, 0)),
        "orientation": np.where(yy == xx, diagonal, np.arctan2(2 * yx, yy - xx) / 2),
    }


def _shape_in_volume(
    volume: np.ndarray, covariance: np.ndarray, surface: np.ndarray
) -> tuple[Table, Table]:
    axes = np.sqrt(20 * np.linalg.eigvalsh(covariance).clip(0))
    lengths = {
        "surface_area": surface,
        "axis_major_length": axes[:, -1],
        "axis_minor_length": axes[:, 0],
        "equivalent_diameter_area": np.cbrt(6 / np.pi * volume),
    }
    return lengths, {"compactness": np.minimum(36 * np.pi * volume**2 / surface**3, 1)}
