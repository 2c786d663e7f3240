"""Scoring one result at each of its scales, and summing up over images."""

import contextlib
import csv
import logging
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import wavecut
from wavecut import metrics
from wavecut.app.batch import corrections
from wavecut.app.batch.folder import is_checked, own_labels, photo_of, read_manifest
from wavecut.app.batch.outputs import plain_path, plain_text, text_file
from wavecut.app.batch.pairing import Ignored, Pairs, Source, is_label_file
from wavecut.app.batch.photos import Photo, find_photos, is_output
from wavecut.io.matlab import holds_ucm

#: The benchmark's own; the boundary score, which is far slower, takes every fourth.
THRESHOLDS = np.arange(1, 100) / 100
BOUNDARY_THRESHOLDS = THRESHOLDS[1::4]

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
        cuts = [result.cut(threshold=level) for level in BOUNDARY_THRESHOLDS] if boundaries else []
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
            writer.writerow(_plain(key, row.get(key)) for key in keys)


def _plain(key: str, cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    return plain_path(cell) if key == "image" else plain_text(cell)


def read_result(path: Path) -> Segmentations:
    """A `ucm2` hierarchy, the scales of a BSDS `segs` file, or one array of labels."""
    if holds_ucm(path):
        return wavecut.read_hierarchy(path)
    labels = np.ma.filled(wavecut.read_labels(path, ignore=()), 0)
    return list(labels) if labels.ndim == 3 and path.suffix.lower() == ".mat" else [labels]


def output_of(where: Path) -> Path | None:
    """The output folder that `where` is, or whose `labels/` it is."""
    root = where.absolute().parent if where.absolute().name == "labels" else where
    return where if is_output(where) else root if is_output(root) else None


class Saved(NamedTuple):
    """A program's result for one photo."""

    path: Path | None  #: None where an output folder has only the correction
    digest: str = ""  #: the photo's, if it is known

    def read(self) -> Segmentations:
        if self.path is None:
            raise ValueError(
                "only its correction is kept: run its batch again with --overwrite, which keeps "
                "the corrections and adds the method's own result"
            )
        return read_result(self.path)


def saved_results(where: Path) -> dict[Photo, Saved]:
    """The method's own results in an output folder, or else any label files."""
    if root := output_of(where):
        entries = read_manifest(root, finished=True)["photos"]
        return {
            photo_of(entry): Saved(own_labels(root, entry), entry["sha256"]) for entry in entries
        }
    files = find_photos(
        [where], lambda path: is_label_file(path) and path.suffix.lower() != ".json"
    )
    # Their photos are unknown. A file that stood for its own could not be its ground truth too.
    return {file._replace(path=Path(f"{file.path}.photo")): Saved(file.path) for file in files}


def find_ground_truth(
    photos: Sequence[Photo],
    where: Path,
    digest: Callable[[Photo], str] = Photo.digest,
) -> dict[Photo, Callable[[], Source]]:
    """The photos that count, each with a call that gives its ground truth or says why it has none.

    Of a reviewed folder, only the checked photos count. They are known by their `digest` or their
    pixels, and by name only where the digest is empty.
    """
    root = output_of(where)
    entries = read_manifest(root, finished=True)["photos"] if root else []
    if root is None or (root != where and not any(entry["correction"] for entry in entries)):
        pairs = Pairs(photos, where)
        return {photo: partial(pairs.__getitem__, photo) for photo in pairs.photos}
    sources = [(entry["image"], Source(root / entry["labels"])) for entry in entries]
    checked = {
        corrections.photo_hash(entry["sha256"]): source
        for entry, (_, source) in zip(entries, sources, strict=True)
        if is_checked(entry)
    }
    pairs, hashes = Pairs(photos, root, sources), {source: key for key, source in checked.items()}
    notes = corrections.notes(root)

    def has_checked_pixels(photo: Photo) -> bool:
        with contextlib.suppress(ValueError, OSError):
            note = notes.get(hashes[pairs[photo]])
            if note and note.pixels == corrections.pixel_digest(wavecut.read_image(photo.paths)):
                return True
        notice = f"{photo.title} does not count: it is not the photo that was checked in {root}"
        logging.getLogger(__name__).warning(notice)
        return False

    found: dict[Photo, Callable[[], Source]] = {}
    for photo in photos:
        if source := checked.get(corrections.photo_hash(own := digest(photo))):
            found[photo] = partial(Source, *source)
        elif hashes.keys() & pairs.candidates(photo) and (not own or has_checked_pixels(photo)):
            found[photo] = partial(pairs.__getitem__, photo)
    if not found:
        raise ValueError(f"none of the photos has been checked in {root}: run wavecut review first")
    return found


def scorers(
    out: Path, ground_truth: Path, boundaries: bool, ignore: Ignored
) -> dict[Photo, Callable[[], Scored]]:
    """For each photo in `out` that counts, what scores it."""
    results = saved_results(out)
    sources = find_ground_truth(list(results), ground_truth, lambda photo: results[photo].digest)
    are_foods = is_output(out) and read_manifest(out)["settings"]["function"] == "foods"

    def score_one(photo: Photo) -> Scored:
        result = results[photo].read()
        truth = sources[photo]().read(shape_of(result), ignore)
        return score(photo.title, result, truth, boundaries, are_foods)

    return {photo: partial(score_one, photo) for photo in sources}


def training_pairs(images: Path, masks: Path) -> dict[Photo, Source]:
    """Each photo's mask. Copies of a photo that share one count once."""
    found = find_ground_truth(find_photos([images]), masks)
    return {
        photo: source for source, photo in {find(): photo for photo, find in found.items()}.items()
    }


def reviewed_names(masks: Path) -> dict[Path, list[str]]:
    """For each corrected label file of an output folder, its items' names, by ascending label."""
    if not (root := output_of(masks)):
        return {}
    return {
        root / entry["labels"]: [item["name"] for item in entry["items"]]
        for entry in read_manifest(root, finished=True)["photos"]
        if entry["correction"]
    }


def summary(scored: list[Scored]) -> Scores:
    """The means at the one scale, or else the scores at the best."""
    if len({len(image.scales) for image in scored}) > 1:
        raise ValueError("the files hold different numbers of scales: score each kind apart")
    if len(scored[0].scales) > 1:
        return best_scales(scored)
    contours = boundary_scores(scored)
    contours.pop("boundary_ois", None)
    return means(scored)[0] | {key.replace("_ods", "_f"): contours[key] for key in contours}
