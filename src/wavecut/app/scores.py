"""Scoring one result at each of its scales, and summing up over images."""

import csv
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import wavecut
from wavecut import metrics
from wavecut.app.batch.corrections import photo_hash
from wavecut.app.batch.folder import checked_labels, read_manifest
from wavecut.app.batch.outputs import plain_text, text_file
from wavecut.app.batch.photos import Pairs, Source, digest_of, find_photos, is_output
from wavecut.io.ground_truth import LABEL_SUFFIXES
from wavecut.io.matlab import holds_ucm

#: The benchmark's own; the boundary score, which is far slower, takes every fourth.
THRESHOLDS = np.arange(1, 100) / 100
_BOUNDARY_THRESHOLDS = THRESHOLDS[1::4]

Segmentations = wavecut.Hierarchy | Sequence[np.ndarray]
Scores = dict[str, float]


class Scored(NamedTuple):
    """One method on one image."""

    title: str
    scales: list[Scores]
    n_truths: int
    boundaries: np.ndarray | None


def shape_of(result: Segmentations) -> tuple[int, ...]:
    return result.labels.shape if isinstance(result, wavecut.Hierarchy) else result[0].shape


def score(
    title: str,
    result: Segmentations,
    ground_truth: np.ndarray,
    boundaries: bool,
    foods: bool = False,
) -> Scored:
    """Every score that applies. Object scores need one ground truth, with both background and objects."""
    stack = ground_truth.reshape(-1, *shape_of(result))
    objects = len(stack) == 1 and stack.min() == 0 < stack.max()
    if isinstance(result, wavecut.Hierarchy):
        scales = metrics.sweep(result, stack, THRESHOLDS, objects=bool(objects))
        cuts = [result.cut(threshold=level) for level in _BOUNDARY_THRESHOLDS] if boundaries else []
    elif foods and len(stack) == 1:
        cuts = list(result)
        scales = [_food_scores(cuts[0], stack[0])]
    else:
        cuts = list(result)
        scales = [
            metrics.superpixel_scores(labels, stack)
            | metrics.region_scores(labels, stack)
            | (metrics.object_scores(labels, stack[0]) if objects else {})
            for labels in cuts
        ]
    return Scored(
        title, scales, len(stack), metrics.boundary_counts(cuts, stack) if boundaries else None
    )


def _food_scores(items: np.ndarray, truth: np.ndarray) -> Scores:
    count = float(items.max())
    found = metrics.food_scores(items, truth) if truth.any() else {"true_items": float(not count)}
    return {"items": count, **found}


def means(images: Sequence[Scored]) -> list[Scores]:
    """At each scale, each score's mean over the images that have it."""
    rows = []
    for scale in zip(*(image.scales for image in images), strict=True):
        keys = dict.fromkeys(key for scores in scale for key in scores)
        rows.append(
            {key: statistics.fmean(row[key] for row in scale if key in row) for key in keys}
        )
    return rows


def best_scales(images: Sequence[Scored]) -> Scores:
    """The ODS and OIS scores; for objects, the best single scale's F."""
    summary = metrics.scale_summary(
        [image.scales for image in images], [image.n_truths for image in images]
    )
    if "f" in (rows := means(images))[0]:
        summary["object_f"] = max(row["f"] for row in rows)
    return summary | boundary_scores(images)


def boundary_scores(images: Sequence[Scored]) -> Scores:
    """Empty unless they were asked for."""
    counts = [image.boundaries for image in images if image.boundaries is not None]
    return metrics.boundary_summary(counts) if counts else {}


def write_csv(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """A column for every key that any row has."""
    rows = list(rows)
    keys = list(dict.fromkeys(key for row in rows for key in row))
    with text_file(path) as file:
        writer = csv.writer(file)
        writer.writerow(keys)
        for row in rows:
            cells = map(row.get, keys)
            writer.writerow(plain_text(cell) if isinstance(cell, str) else cell for cell in cells)


def read_result(path: Path) -> Segmentations:
    """A `ucm2` hierarchy, the scales of a BSDS `segs` file, or one array of labels."""
    if holds_ucm(path):
        return wavecut.read_hierarchy(path)
    labels = wavecut.read_labels(path)
    return list(labels) if labels.ndim == 3 and path.suffix.lower() == ".mat" else [labels]


def scorers(out: Path, ground_truth: Path, boundaries: bool) -> dict[str, Callable[[], Scored]]:
    """For each title in `out`, what scores it. Of a reviewed folder, the checked photos count."""
    manifest = read_manifest(out, finished=True) if is_output(out) else None
    entries = manifest["photos"] if manifest else []
    if manifest:
        results = {entry["image"]: out / entry["labels"] for entry in entries}
    else:
        suffixes = [suffix for suffix in LABEL_SUFFIXES if suffix != ".json"]
        results = {file.title: file.path for file in find_photos([out], suffixes)}
    pairs: Pairs | dict[str, Source]
    if manifest and is_output(ground_truth):
        checked = checked_labels(ground_truth)
        digests = {entry["image"]: photo_hash(entry["sha256"]) for entry in entries}
        pairs = {title: checked[digest] for title, digest in digests.items() if digest in checked}
        results = {title: results[title] for title in pairs}
        if not pairs:
            raise ValueError(
                f"no photo of {out} has been checked in {ground_truth}: run wavecut review"
            )
    else:
        where = ground_truth / "labels" if is_output(ground_truth) else ground_truth
        pairs = Pairs(list(results), where, [Path(entry["path"]) for entry in entries])
    are_foods = manifest is not None and manifest["settings"]["function"] == "foods"

    def score_one(title: str) -> Scored:
        result = read_result(results[title])
        truth = pairs[title].read(shape_of(result))
        return score(title, result, truth, boundaries, are_foods)

    return {title: partial(score_one, title) for title in results}


def training_pairs(images: Path, masks: Path) -> dict[Path, Source]:
    """Each photo's mask. Of an output folder, only the photos that a person has checked count."""
    photos = find_photos([images])
    if not is_output(masks):
        pairs = Pairs([photo.title for photo in photos], masks, [photo.path for photo in photos])
        return {photo.path: pairs[photo.title] for photo in photos}
    checked = checked_labels(masks)
    found = {photo.path: checked.pop(digest_of(photo.path), None) for photo in photos}
    if not any(found.values()):
        raise ValueError(f"no photo of {images} has been checked in {masks}: run wavecut review")
    return {path: source for path, source in found.items() if source}


def summary(scored: list[Scored]) -> Scores:
    """The means at the one scale, or else the scores at the best."""
    if len({len(image.scales) for image in scored}) > 1:
        raise ValueError("the files hold different numbers of scales: score each kind apart")
    if len(scored[0].scales) > 1:
        return best_scales(scored)
    contours = boundary_scores(scored)
    contours.pop("boundary_ois", None)
    return means(scored)[0] | {key.replace("_ods", "_f"): contours[key] for key in contours}
