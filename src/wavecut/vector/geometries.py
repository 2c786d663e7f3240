"""`polygons`: outlines on the map, as GeoJSON-like geometries."""

import gc
import logging
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from wavecut.core.checks import real_number
from wavecut.core.coordinates import description_for
from wavecut.core.description import Description
from wavecut.io.labels import Like, description_like
from wavecut.vector.strips import LabelsLike, traced
from wavecut.vector.tracing import Outlines

#: The greatest tolerance, in pixels.
MOST_SIMPLIFY = 1e6
#: An outer ring and then its holes, each a tuple of points (x, y).
Piece = list[tuple[tuple[float, float], ...]]


class Geometry(TypedDict):
    type: Literal["Polygon", "MultiPolygon"]
    coordinates: Piece | list[Piece]


class Placed(NamedTuple):
    """Labels whose outlines come part by part, on the image's map if it has one."""

    ids: np.ndarray
    parts: Iterator[Outlines]
    image: Description


def polygons(labels: LabelsLike, like: Like = None, *, simplify: float = 0) -> list[Geometry]:
    """Trace a polygon around each label.

    Each is valid by the OGC's rules, and covers exactly its label's pixels. Neighbours have the
    same vertices along the border that they share.

    Parameters
    ----------
    labels : array-like, TiledLabels or LargeImage
        Non-negative integers on two axes. Label 0 is no region. Lazy labels are read by tiles.
    like : path, array, LargeImage, xarray.DataArray or rasterio dataset, optional
        The image that was segmented; by default the labels themselves. If it is on a map, so are
        the polygons, in its own CRS. Otherwise x counts columns and y rows,
        from the top left corner of the first pixel.
    simplify : float
        How far a border may move, in pixels; 1 takes out the steps. The polygons stay valid, keep
        their holes and pieces, and leave no gap or overlap between neighbours.

    Returns
    -------
    geometries : list of dict
        A GeoJSON geometry for each non-zero label, in ascending order, which
        `shapely.geometry.shape` takes. It is a MultiPolygon if the label has several 4-connected
        pieces. With y upwards, outer rings run anticlockwise and holes clockwise.

    References
    ----------
    Saalfeld, "Topologically consistent line simplification with the Douglas-Peucker algorithm", 1999.

    Examples
    --------
    >>> import wavecut
    >>> wavecut.polygons([[7, 7, 0]])
    [{'type': 'Polygon', 'coordinates': [((0, 0), (2, 0), (2, 1), (0, 1), (0, 0))]}]
    """
    ids, parts, _ = placed(labels, like, simplify)
    found = np.empty(len(ids), object)
    for outlines in parts:
        found[ids.searchsorted(outlines.ids)] = _geometries(outlines)
    return list(found)


def placed(labels: LabelsLike, like: Like, simplify: float) -> Placed:
    """Check the arguments of `polygons`, and start tracing."""
    shape, ids, parts = traced(labels, real_number("simplify", simplify, 0, MOST_SIMPLIFY))
    image = description_like(description_for(labels, shape) if like is None else like, shape)
    if image.georeference and not image.georeference.transform:
        logging.getLogger("wavecut").warning(
            "the polygons are in pixels, since only control points or RPCs place the image: warp it first"
        )
    return Placed(ids, (_on_map(outlines, image) for outlines in parts), image)


def _on_map(outlines: Outlines, image: Description) -> Outlines:
    if not (image.georeference and image.georeference.transform):
        return outlines
    matrix = np.reshape(image.georeference.transform, (2, 3))
    # Not a matrix product, whose rounding depends on a vertex's place in the array.
    x, y = outlines.points.T[..., None]
    moved = outlines._replace(points=x * matrix[:, 0] + y * matrix[:, 1] + matrix[:, 2])
    return moved.reversed() if np.linalg.det(matrix[:, :2]) < 0 else moved


def _geometries(outlines: Outlines) -> list[Geometry]:
    """Python's objects cost more than the tracing.

    So points share their whole numbers, and rings are tuples, which the garbage collector drops
    from its care at first sight. The lists and dicts would set off full collections, all in vain.
    """
    columns = outlines.points.T
    if columns.dtype.kind == "i" and (highest := columns.max(initial=0)) < columns.size:
        columns = np.arange(highest + 1).astype(object).take(columns)
    rings = list(map(tuple, outlines.along_rings(zip(*columns.tolist(), strict=True))))
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return [
            {"type": "Polygon", "coordinates": pieces[0]}
            if len(pieces) == 1
            else {"type": "MultiPolygon", "coordinates": pieces}
            for pieces in outlines.nested(rings)
        ]
    finally:
        if was_collecting:
            gc.enable()
