"""The rows that the report compares: superpixels by their count, and regions at their best scales."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from wavecut.app.benchmark import Trial
from wavecut.app.report.glossary import SCORES
from wavecut.app.scores import BOUNDARY_THRESHOLDS, Scored, Scores, best_scales, boundary_scores


class Scale(NamedTuple):
    """Where a method reaches a best score."""

    value: float | str | None  #: None if each photo has its own
    regions: float  #: the mean number in a photo


class Row(NamedTuple):
    method: str
    scores: Scores
    scales: dict[str, Scale]  #: by score, for those that are the best of several scales


def best_of(rows: Sequence[Row], key: str) -> list[Row]:
    """Those with the best value of a score; none if no value of it is better than another."""
    sign = SCORES[key].better
    gains = [(sign * row.scores[key], row) for row in rows if key in row.scores and sign]
    return [row for gain, row in gains if math.isclose(gain, max(each for each, _ in gains))]


def by_count(trials: Sequence[Trial]) -> dict[int, list[Row]]:
    """The rows for each count that was asked for. Saved results join the nearest to their own."""
    asked = {int(count) for trial in trials if trial.is_timed for count in trial.method.scales}
    counts = sorted(asked or {round(scores["count"]) for scores in trials[0].rows()})
    groups: dict[int, list[Row]] = {count: [] for count in counts}
    for trial in trials:
        for scale, scores in zip(trial.method.scales, trial.rows(), strict=True):
            own = float(scale if trial.is_timed else scores["count"])
            nearest = min(counts, key=lambda count: max(count / own, own / count))
            groups[nearest].append(Row(trial.method.name, scores, {}))
    return groups


def at_best_scales(trial: Trial) -> Row:
    scales, images, means = list(trial.method.scales), trial.images, trial.rows()
    best = best_scales(images)
    # Each scale's own summary, for the scores that `best` has and at the scales that have them.
    alone = {
        index: best_scales([_only(image, index) for image in images])
        for index in range(len(scales))
    }
    each_photo = {"covering_ois": [[row["covering"] for row in image.scales] for image in images]}
    places = {"covering_ois": list(alone)}
    if (first := images[0].boundaries) is not None:
        some = len(first) < len(scales)
        places["boundary_ois"] = (
            [scales.index(at) for at in BOUNDARY_THRESHOLDS] if some else list(alone)
        )
        for row, index in enumerate(places["boundary_ois"]):
            alone[index]["boundary_ods"] = _boundary_f(images, row)
        rows = range(len(first))
        each_photo["boundary_ois"] = [[_boundary_f([one], row) for row in rows] for one in images]
    found = {}
    for key in best.keys() & SCORES.keys() - each_photo.keys():
        gains = {at: SCORES[key].better * own[key] for at, own in alone.items() if key in own}
        index = max(gains, key=gains.__getitem__)
        found[key] = Scale(scales[index], means[index]["count"])
    for key, curves in each_photo.items():
        chosen = (places[key][curve.index(max(curve))] for curve in curves)
        counts = (image.scales[index]["count"] for image, index in zip(images, chosen, strict=True))
        found[key] = Scale(None, statistics.fmean(counts))
    time = {"ms": means[len(means) // 2]["ms"]} if trial.is_timed else {}
    return Row(trial.method.name, best | time, found)


def _only(image: Scored, index: int) -> Scored:
    return image._replace(scales=[image.scales[index]], boundaries=None)


def _boundary_f(images: Sequence[Scored], row: int) -> float:
    """At the one scale that has this row of the boundary counts."""
    counts = (image.boundaries[row : row + 1] for image in images if image.boundaries is not None)
    return boundary_scores([images[0]._replace(boundaries=each) for each in counts])["boundary_ods"]
