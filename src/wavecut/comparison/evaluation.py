"""Scoring saved results against truths, for `wavecut evaluate`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from wavecut.batch.corrections import photo_hash
from wavecut.batch.folder import read_manifest
from wavecut.batch.lessons import checked_labels
from wavecut.batch.pairing import Pairs, Source
from wavecut.batch.photos import MARKER
from wavecut.comparison import scores
from wavecut.comparison.saved import photos_of, read_result, saved_results


def scorers(out: Path, truths: Path, boundaries: bool) -> dict[str, Callable[[], scores.Scored]]:
    """For each title in `out`, what scores it. A reviewed folder's truths are its checked photos."""
    results, manifest = saved_results(out), read_manifest(out) if (out / MARKER).is_dir() else None
    pairs: Pairs | dict[str, Source]
    if manifest and (truths / MARKER).is_dir():
        checked = checked_labels(truths)
        digests = {entry["image"]: photo_hash(entry["sha256"]) for entry in manifest["photos"]}
        pairs = {title: checked[digest] for title, digest in digests.items() if digest in checked}
        results = {title: results[title] for title in pairs}
        if not pairs:
            raise ValueError(f"no photo of {out} has been checked in {truths}: run wavecut review")
    else:
        where = truths / "labels" if (truths / MARKER).is_dir() else truths
        pairs = Pairs(list(results), where, photos_of(out))
    are_foods = manifest is not None and manifest["settings"]["function"] == "foods"

    def score(title: str) -> scores.Scored:
        result = read_result(results[title])
        truth = pairs[title].read(scores.shape_of(result))
        return scores.score(title, result, truth, boundaries, are_foods)

    return {title: partial(score, title) for title in results}


def summary(scored: list[scores.Scored]) -> scores.Scores:
    """The means at the one scale, or else the scores at the best."""
    if len({len(image.scales) for image in scored}) > 1:
        raise ValueError("the files hold different numbers of scales: score each kind apart")
    if len(scored[0].scales) > 1:
        return scores.best_scales(scored)
    contours = scores.boundary_scores(scored)
    contours.pop("boundary_ois", None)
    return scores.means(scored)[0] | {key.replace("_ods", "_f"): contours[key] for key in contours}
