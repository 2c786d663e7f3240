"""From a photo to its items: which superpixels are food, and which of those belong together."""

from typing import NamedTuple

import numpy as np

from wavecut.base.forest import joined
from wavecut.base.runs import Runs
from wavecut.cues.edges import Edges
from wavecut.items.model import FoodModel
from wavecut.regions.agglomeration import History, Scene, agglomerate
from wavecut.regions.learned import deep_means, logistic
from wavecut.regions.scenes import Pooler, describe_scene

SUPERPIXELS = 1000
#: No item is under this share of the image.
CRUMB = 0.001
#: Each piece of food is offered to this many of the nearest others, across the gap.
BRIDGES = 4
_BRIDGE_LENGTH = 1e-4
# Set on photos left out of the train folders.
#: An item is kept if its mean chance of being food is this; under `SURE_SIZE` it must be more.
LEAST_CHANCE = 0.67
SURE_SIZE = 0.02


class Sight(NamedTuple):
    """All that a model is shown of a photo, by superpixel."""

    superpixels: Runs
    scene: Scene
    centres: np.ndarray
    features: np.ndarray  #: what the classifier takes


class Items(NamedTuple):
    assignment: np.ndarray  #: each superpixel's item, or 0; the largest is 1
    confidence: np.ndarray
    chances: np.ndarray  #: that each superpixel is food


def look(superpixels: Runs, edges: Edges, patches: np.ndarray, projection: np.ndarray) -> Sight:
    """Describe a photo. A superpixel is known by its own cues and those of its like neighbours."""
    pool = Pooler(superpixels, edges)
    deep = deep_means(pool, patches)
    scene = describe_scene(superpixels, edges, pool, [deep, deep @ projection])
    # DINOv2's patches straddle borders; neighbours on the same side of an edge make up for it.
    length, strength, _, lightness, hue = scene.borders[:, :5].T
    weights = np.zeros((len(deep), len(deep)), np.float32)
    weights[tuple(scene.pairs.T)] = length * np.exp(-(4 * strength + lightness + 2 * hue) / length)
    weights += weights.T + np.diag(0.02 * scene.outlines[:, 0] + 1e-9)
    around = weights / weights.sum(axis=1, keepdims=True) @ deep
    colour = scene.vectors[:, : scene.groups[3]]
    features = np.hstack([(deep + around) / 2, colour, scene.scalars[:, 1:4]], dtype=np.float32)
    return Sight(superpixels, scene, pool.centres, features)


def among(sight: Sight, chosen: np.ndarray) -> Scene:
    """The scene with only the borders between `chosen` superpixels, and bridges between their pieces."""
    scene = sight.scene
    inner = chosen[scene.pairs].all(axis=1)
    bridges = _bridges(
        sight.centres, np.flatnonzero(chosen), joined(len(chosen), scene.pairs[inner])
    )
    gaps = np.square(scene.vectors[bridges[:, 0]] - scene.vectors[bridges[:, 1]])
    steps = np.sqrt(np.add.reduceat(gaps, scene.groups[:-1], axis=1))
    cues = np.hstack([np.ones((len(bridges), 3)), steps]) * _BRIDGE_LENGTH
    return scene._replace(
        pairs=np.vstack([scene.pairs[inner], bridges], dtype=np.int32),
        borders=np.vstack([scene.borders[inner], cues], dtype=np.float32),
    )


def _bridges(centres: np.ndarray, members: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """For near pairs of pieces, their two closest superpixels."""
    one, other = (members[side] for side in np.nonzero(pieces[members, None] != pieces[members]))
    order = np.argsort(np.square(centres[one] - centres[other]).sum(axis=1), kind="stable")
    keys = pieces[one[order]].astype(np.int64) * len(pieces) + pieces[other[order]]
    closest = order[np.sort(np.unique(keys, return_index=True)[1])]
    closest = closest[np.argsort(pieces[one[closest]], kind="stable")]
    starts = pieces[one[closest]]
    closest = closest[np.arange(len(starts)) - starts.searchsorted(starts) < BRIDGES]
    return np.unique(np.sort(np.column_stack([one[closest], other[closest]])), axis=0)


def find_items(sight: Sight, model: FoodModel) -> Items:
    """Merge the superpixels that are food for as long as the model holds them to be one."""
    chances = logistic(model.classifier.logits(sight.features))
    chances[0] = 0
    sizes, chosen = sight.scene.sizes, chances > 0.5
    history, _ = agglomerate(among(sight, chosen), model.merger, CRUMB)
    made = int(np.searchsorted(np.maximum.accumulate(history.logits), 0))
    groups = joined(len(chosen), history.merges[:made]) * chosen
    areas = np.bincount(groups, sizes)
    means = np.bincount(groups, sizes * chances) / np.maximum(areas, 1e-12)
    kept = (areas >= CRUMB) & (
        means >= np.interp(areas, (0, SURE_SIZE), (0.5 + LEAST_CHANCE / 2, LEAST_CHANCE))
    )
    order = [group for group in np.argsort(-areas, kind="stable") if group and kept[group]]
    numbers = np.zeros(len(areas), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    confidence = means * _distinctness(history, made, groups)
    return Items(numbers[groups], confidence[order], chances)


def _distinctness(history: History, made: int, groups: np.ndarray) -> np.ndarray:
    """For each group, the chance that the first merge which was refused it would have been wrong."""
    chances = np.ones(groups.max() + 1)
    refused = logistic(np.maximum(history.logits[made:], 0))
    np.minimum.at(chances, groups[history.merges[made:]].ravel(), refused.repeat(2))
    return chances
