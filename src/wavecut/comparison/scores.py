"""Scoring one result at each of its scales, and summing up over images."""

import csv
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import wavecut
from wavecut import metrics
from wavecut.base.atomic import replacing
from wavecut.batch.tables import plain_text

#: The benchmark's own; the boundary score, which is far slower, takes every fourth.
THRESHOLDS = np.arange(1, 100) / 100
_BOUNDARY_THRESHOLDS = THRESHOLDS[1::4]

Result = wavecut.Hierarchy | Sequence[np.ndarray]
Scores = dict[str, float]


class Scored(NamedTuple):
    """One method on one image."""

    title: str
    scales: list[Scores]
    n_truths: int
    boundaries: np.ndarray | None


def shape_of(result: Result) -> tuple[int, ...]:
    return result.labels.shape if isinstance(result, wavecut.Hierarchy) else result[0].shape


def score(
    title: str, result: Result, truths: np.ndarray, boundaries: bool, foods: bool = False
) -> Scored:
    """Every score that applies. Object scores need one truth, with both background and objects."""
    stack = truths.reshape(-1, *shape_of(result))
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
            {
                key: statistics.fmean(scores[key] for scores in scale if key in scores)
                for key in keys
            }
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


def write_csv(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    """A column for every key that any row has."""
    rows = list(rows)
    with (
        replacing(path) as unfinished,
        unfinished.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.DictWriter(file, dict.fromkeys(key for row in rows for key in row))
        writer.writeheader()
        for row in rows:
            writer.writerow(
                {
                    key: plain_text(cell) if isinstance(cell, str) else cell
                    for key, cell in row.items()
                }
            )
