"""The regions of a label array, and which of them touch."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.arrays import ImageLike, as_array, is_tensor, on_host
from wavecut.core.axes import ChannelAxis, check_not_batch, looks_band_first
from wavecut.core.checks import check_covers
from wavecut.core.coordinates import description_for
from wavecut.core.description import Description, description_of
from wavecut.core.image import Values, as_spacing, as_values, declared_nodata, with_masks
from wavecut.core.labels import Labels, as_labels
from wavecut.core.runs import Runs, overlaps
from wavecut.features.pooling import pool_map
from wavecut.measure.columns import table_of
from wavecut.measure.groups import DEFAULT_GROUPS, as_groups, totals_for
from wavecut.measure.totals import Totals, means_of, measure

if TYPE_CHECKING:
    import networkx
    import scipy.sparse

    from wavecut.core.windows import LargeImage


class Marked(NamedTuple):
    """Each pair of a region and a mark that share pixels, once."""

    nodes: np.ndarray
    marks: np.ndarray  #: uint64
    pixels: np.ndarray


class RegionGraph:
    """A node for each non-zero label, in ascending order, and an edge for each pair that touch.

    Make one with `wavecut.region_graph`. Positions are in array order: row, then column.

    Attributes
    ----------
    ids : (K,) array
        Each node's label.
    areas : (K,) array
        Its number of pixels.
    means : (K, channels) array
        The mean of its valid pixels in the image's own units; NaN if it has none.
    edges : (E, 2) array
        Pairs of node numbers, which index the other arrays: lower first, each pair once, sorted.
    border_lengths : (E,) array
        The pixel sides that each pair shares.

    Examples
    --------
    >>> import wavecut
    >>> graph = wavecut.region_graph([[0, 2, 9]], [[5, 5, 7]])
    >>> graph.paint(graph.pool([[1, 3, 8]])).tolist()
    [[2.0, 2.0, 8.0]]
    >>> graph.table()["max_1"].tolist(), graph.vote([[0, 4, 0]]).tolist()
    ([2.0, 9.0], [4, 0])
    """

    def __init__(
        self, image: Values, labels: Labels, description: Description, spacing: np.ndarray | None
    ) -> None:
        self._image, self._labels = image, labels
        self._start(labels.runs.shape, (), description, spacing)

    def _start(
        self,
        shape: tuple[int, ...],
        keys: Collection[str],
        description: Description,
        spacing: np.ndarray | None,
    ) -> None:
        self._shape, self._description, self._spacing = shape, description, spacing
        self._totals = totals = self._measure({"sums", "borders", *keys})
        self.ids, self.areas, self.means = totals["ids"], totals["areas"], means_of(totals)
        self.edges, self.border_lengths = totals["borders"]

    def _measure(self, keys: Collection[str]) -> Totals:
        return measure(self._image, self._labels, keys, self._description)

    @property
    def _runs(self) -> Runs:
        return self._labels.runs

    def __repr__(self) -> str:
        return f"<RegionGraph of {len(self.ids)} regions and {len(self.edges)} edges>"

    @cached_property
    def centroids(self) -> NDArray[np.float64]:
        """(K, ndim): each region's mean position."""
        return self._runs.centroids()[1:]

    @cached_property
    def boxes(self) -> NDArray[np.int64]:
        """(K, 2 * ndim): the least position on each axis, then one past the greatest."""
        return self._runs.boxes()[1:]

    @property
    def edge_index(self) -> NDArray[np.int64]:
        """(2, 2E) int64: `edges`, then the same reversed, as PyTorch Geometric takes them."""
        return np.ascontiguousarray(np.concatenate([self.edges, self.edges[:, ::-1]]).T)

    @property
    def node_features(self) -> NDArray[np.float32]:
        """(K, channels + ndim + 1) float32: means, then centroid and area as shares of the image."""
        shape = self._shape
        columns = self.means, (self.centroids + 0.5) / shape, self.areas / np.prod(shape)
        return np.column_stack(columns).astype(np.float32)

    @property
    def edge_features(self) -> NDArray[np.float32]:
        """(2E, 3) float32, along `edge_index`: distances of means and centroids, border length.

        The last two are in pixels.
        """
        columns = self._distances(self.means), self._distances(self.centroids), self.border_lengths
        return np.tile(np.column_stack(columns).astype(np.float32), (2, 1))

    def _distances(self, vectors: np.ndarray) -> np.ndarray:
        return np.linalg.norm(vectors[self.edges[:, 0]] - vectors[self.edges[:, 1]], axis=1)

    def to_scipy(self, weights: ArrayLike | None = None) -> scipy.sparse.csr_array:
        """The symmetric (K, K) matrix of `weights`, one for each edge; by default border lengths."""
        import scipy.sparse

        weights = np.asarray(self.border_lengths if weights is None else weights)
        if weights.shape != (len(self.edges),):
            raise ValueError(f"weights must have shape ({len(self.edges)},), not {weights.shape}")
        places = tuple(self.edge_index.astype(np.int32))
        return scipy.sparse.csr_array((np.tile(weights, 2), places), shape=(len(self.ids),) * 2)

    def to_networkx(self, sigma: float | None = None) -> networkx.Graph:
        """A graph on the labels, as scikit-image's `rag_mean_color` makes.

        An edge's `weight` is the distance `d` between the means or, with `sigma`, the affinity
        `exp(-d ** 2 / sigma)` that `cut_normalized` wants.
        """
        from skimage.graph import RAG

        graph = RAG()
        labels, areas = self.ids.tolist(), self.areas.tolist()
        for label, area, mean in zip(labels, areas, self.means, strict=True):
            facts = {"pixel count": area, "mean color": mean.copy(), "total color": mean * area}
            graph.add_node(label, labels=[label], **facts)
        weights = self._distances(self.means)
        weights = weights if sigma is None else np.exp(-(weights**2) / sigma)
        columns = (each.tolist() for each in (self.ids[self.edges], weights, self.border_lengths))
        rows = zip(*columns, strict=True)
        graph.add_edges_from((*pair, {"weight": weight, "count": n}) for pair, weight, n in rows)
        return graph

    def table(self, groups: str | Iterable[str] = DEFAULT_GROUPS) -> dict[str, NDArray[np.number]]:
        """Named columns with a row for each region, as `pandas.DataFrame` takes them.

        The first is `label`. The `groups` are any of "intensity", "shape", "quantiles", "texture" and
        "context", whose columns the manual's page on measurements lists. They are measured now,
        on the image's own values, so do not change the image after making the graph.
        """
        groups, totals = as_groups(groups), self._totals.copy()
        if keys := totals_for(groups) - totals.keys():
            totals.update(self._measure(keys))
        table = table_of(totals, groups, self._shape, self._description, self._spacing)
        return {name: column.copy() for name, column in table.items()}

    def vote(self, marks: ArrayLike) -> NDArray[np.int64]:
        """Each region's commonest non-zero mark, or 0 if it has none. A tie goes to the lowest mark.

        `marks` has a whole number for each pixel, such as a class from scribbles or from rasterised
        polygons. Elsewhere it is 0, masked, nodata or NaN.
        """
        marks = _zeros_and_ones(marks if hasattr(marks, "shape") else as_array("marks", marks))
        if (shape := tuple(np.shape(marks))) not in ((1, *self._shape), (*self._shape, 1)):
            check_covers("marks", shape, self._shape)
        (nodes, classes, pixels), unmarked = self._marked(marks), np.iinfo(np.uint64).max
        most, winners = np.zeros(len(self.ids), pixels.dtype), np.full(len(self.ids), unmarked)
        np.maximum.at(most, nodes, pixels)
        np.minimum.at(winners, nodes, np.where(pixels == most[nodes], classes, unmarked))
        return np.where(most, winners, 0).astype(np.int64)

    def _marked(self, marks: ArrayLike) -> Marked:
        array = as_array("marks", marks).reshape(*self._shape, 1)
        return count_marks(self._labels, with_masks(array, None, declared_nodata(marks)))

    def pool(self, features: ArrayLike, *, channel_axis: int = -1) -> NDArray[np.float64]:
        """Each region's mean of a feature map: (K, channels), or (K,) for a map with no channels.

        A map of another size, such as a network's, is stretched over the image. Values that are
        masked, nodata or not finite stay out, as in `means`. The result is a NumPy array, so no
        gradient passes through it.
        """
        values, shape = _zeros_and_ones(as_array("features", features)), self._runs.shape
        if not (values.ndim in (len(shape), len(shape) + 1) and values.size):
            raise ValueError(
                f"features need {len(shape)} axes of numbers, or one more, not shape {values.shape}"
            )
        if values.ndim > len(shape):
            if channel_axis == -1 and looks_band_first(values.shape, shape):
                raise ValueError(
                    f"features of shape {values.shape} do not look as if their channels were last: "
                    f"pass channel_axis=0 if they are first, or else channel_axis={len(shape)}"
                )
            values = np.moveaxis(values, channel_axis, -1)
        grid, channels = values.shape[: len(shape)], values.shape[len(shape) :]
        if any(cells > pixels for cells, pixels in zip(grid, shape, strict=True)):
            raise ValueError(f"features of shape {values.shape} do not fit labels of shape {shape}")
        cells = with_masks(values.reshape(*grid, -1), None, declared_nodata(features))
        if (present := cells.present()) is None:
            means = pool_map(self._runs, cells.values)
        else:
            with np.errstate(invalid="ignore"):
                means = pool_map(self._runs, np.where(present, cells.values, 0))
                means /= pool_map(self._runs, present)
        return means[1:].reshape(-1, *channels)

    def paint(self, values: ArrayLike, fill: float = 0) -> NDArray[np.generic]:
        """An image in which each region holds its row of `values`, and label 0 holds `fill`."""
        rows = np.asarray(on_host(values))
        if rows.shape[:1] != self.ids.shape:
            raise ValueError(
                f"values must have a row for each of {len(self.ids)} regions, not shape {rows.shape}"
            )
        dtype = np.result_type(rows, fill) if fill else rows.dtype
        background = np.full((1, *rows.shape[1:]), fill, dtype)
        by_run = np.concatenate([background, rows]).take(self._runs.labels, axis=0)
        if by_run.size == len(by_run) and dtype.kind in "biuf" and dtype.itemsize <= 8:
            bits = by_run.ravel().view(f"u{dtype.itemsize}")
            painted = self._runs._replace(labels=bits).paint().view(by_run.dtype)
        else:
            painted = by_run.repeat(np.diff(self._runs.bounds), axis=0)
        return painted.reshape(self._runs.shape + rows.shape[1:])


def _zeros_and_ones(array: Any) -> Any:
    """Booleans as numbers, since `Values` would take them for a picture in black and white."""
    array = as_array("image", array) if is_tensor(array) else array
    is_boolean = getattr(array, "dtype", None) == np.dtype(bool) and hasattr(array, "astype")
    return array.astype(np.uint8) if is_boolean else array


def count_marks(labels: Labels, marks: Values) -> Marked:
    values = marks.values[..., 0]
    values = values if marks.valid is None else np.where(marks.valid, values, 0)
    if (lowest := values.min()) < 0:
        raise ValueError(f"marks must not be negative, as {lowest} is: number the classes from 1")
    marked = as_labels(values, name="marks")
    pairs, pixels = overlaps(labels.runs, marked.runs, skipped=0)
    kept = pairs[:, 0].nonzero()[0]
    nodes, classes = pairs.T.take(kept, axis=1) - np.intp(1)
    return Marked(nodes, marked.ids.astype(np.uint64)[classes], pixels[kept])


def region_graph(
    image: ImageLike | LargeImage,
    labels: ArrayLike | LargeImage,
    *,
    spacing: Sequence[float] | None = None,
    channel_axis: ChannelAxis = "auto",
) -> RegionGraph:
    """Measure each labelled region, and find which touch.

    Parameters
    ----------
    image : array-like, PIL image or LargeImage
        As for `superpixels`. A `LargeImage` or a Dask array is read by tiles.
    labels : array-like, TiledLabels or LargeImage
        Any non-negative integers, one for each pixel. Label 0 is no region. They may be lazy too.
    spacing : sequence of float, optional
        The size of a pixel along each axis. As in scikit-image, it scales the areas, centroids and
        lengths of `RegionGraph.table`. It takes the place of the size that the image's file states.
    channel_axis : int or None
        As for `superpixels`.

    Returns
    -------
    graph : RegionGraph
        A node for each label, and an edge for each pair that share a pixel side.

    Examples
    --------
    >>> import wavecut
    >>> graph = wavecut.region_graph([[0, 2, 9]], [[5, 5, 7]])
    >>> graph.ids.tolist(), graph.means.tolist(), graph.edges.tolist()
    ([5, 7], [[1.0], [9.0]], [[0, 1]])
    """
    image = _zeros_and_ones(image)
    if not (isinstance(image, np.ndarray) and isinstance(labels, np.ndarray)):
        from wavecut.regions.tiled_graph import TiledGraph, needs_tiles

        if needs_tiles(image, labels):
            return TiledGraph(image, labels, spacing, channel_axis)
    checked = as_values(image, channel_axis)
    regions = as_labels(labels, checked.shape)
    description, steps = scale_of(image, checked.shape, spacing)
    if channel_axis not in (None, 3) and spacing is None and not description_of(image).shape:
        check_not_batch(regions.runs)
    return RegionGraph(checked, regions, description, steps)


def scale_of(
    image: object, shape: tuple[int, ...], spacing: Sequence[float] | None
) -> tuple[Description, np.ndarray | None]:
    """The file's description, unless the caller took its axes otherwise, and the caller's spacing."""
    description = description_for(image, shape)
    steps = None if spacing is None else as_spacing(spacing, len(shape))
    return description if description.shape in (shape, ()) else Description(), steps
