"""From a photo to its items."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.arrays import Device, ImageLike, gpu_for
from wavecut.core.axes import ChannelAxis
from wavecut.core.image import as_raster, as_values
from wavecut.core.threads import thread_count
from wavecut.food import format_1
from wavecut.food.confidence import item_features, photo_features
from wavecut.food.grouping import find_items, predict
from wavecut.food.model import ModelLike, Weights, as_food_model
from wavecut.food.names import describe_items
from wavecut.food.photo import extract_features
from wavecut.regions.model import logistic


@dataclasses.dataclass(frozen=True, eq=False)
class Meal:
    """The foods of one photo. It unpacks as its labels, confidence and shares.

    Attributes
    ----------
    labels : int32 array
        `1..K` from the largest item down, and 0 for what is not food. An item may be in pieces.
    confidence : (K,) array
        For each item, the chance that it matches a true food, with an IoU over 0.5.
    shares : (K,) array
        Each item's share of the photo's food area.
    names : list of K str
        The name that a trained model suggests for each item, or "".
    name_confidence : (K,) array
        The chance that each name is right; 0 for a blank one.
    missed : float or None
        The chance that the photo has a food which the items leave out. A model from wavecut 0.1.0
        gives None.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> labels, confidence, shares = wavecut.foods(np.zeros((60, 80, 3), np.uint8))
    >>> labels.shape
    (60, 80)
    """

    labels: NDArray[np.int32]
    confidence: NDArray[np.float64]
    shares: NDArray[np.float64]
    names: list[str]
    name_confidence: NDArray[np.float64]
    missed: float | None

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.labels, self.confidence, self.shares))


def foods(
    image: ImageLike,
    *,
    model: ModelLike = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    device: Device = None,
    threads: int | None = None,
) -> Meal:
    """Mark each food in a photo, and leave out plates, trays and cutlery.

    Packaged foods and milk count as food. It does not estimate calories, and names dishes only
    with a model that was trained on names.

    Parameters
    ----------
    image : array-like or PIL image
        A colour or grey photo.
    model : FoodModel or path, optional
        One from `train`, in place of the shipped one.
    mask, channel_axis, threads
        As for `superpixels`.
    device : "cpu", "cuda" or "cuda:N", optional
        Where DINOv2 runs; by default, where the image is.

    Returns
    -------
    meal : Meal
        The items' labels, with a confidence, a share of the food area and perhaps a name for each.

    References
    ----------
    .. [1] Oquab et al., "DINOv2: Learning robust visual features without supervision", TMLR 2024.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> empty_plate = np.full((60, 80, 3), 240, np.uint8)
    >>> len(wavecut.foods(empty_plate).shares)
    0
    """
    weights, threads = as_food_model(model).weights, thread_count(threads)
    raster, gpu = as_raster(as_values(image, channel_axis, mask)), gpu_for(device, image)
    if isinstance(weights, Weights):
        photo = extract_features(raster, threads, gpu)
        prediction = predict(photo, weights.decoder)
        items = find_items(photo, prediction, weights.grouping)
        features = item_features(items, photo, prediction, weights.grouping)
        confidence, known = logistic(features @ weights.item_confidence), weights.names
        missed = float(logistic(photo_features(items, photo, prediction) @ weights.missed_food))
    else:
        photo = extract_features(raster, threads, gpu, weights.projection)
        (items, confidence), known, missed = format_1.find_items(photo, weights), None, None
    names, name_confidence = [""] * len(confidence), np.zeros(len(confidence))
    if known is not None:
        members = items[:, None] == np.arange(1, len(confidence) + 1)
        descriptors = describe_items(photo, members * photo.graph.sizes[:, None])
        names, name_confidence = known.suggest(descriptors)
    labels = photo.superpixels.relabelled(items)
    areas = labels.sizes()[1:]
    shares = areas / max(areas.sum(), 1)
    return Meal(labels.paint(), confidence, shares, names, name_confidence, missed)
