"""Working through a list of photos on every core."""

import enum
import functools
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.corrections import photo_hash
from wavecut.app.batch.folder import OutputFolder, open_output, read_manifest
from wavecut.app.batch.large import open_large
from wavecut.app.batch.outputs import Result, save_result, write_summaries
from wavecut.app.batch.photos import MARKER, Pairs, Photo, Source, find_photos
from wavecut.core.threads import parallel_map, thread_count
from wavecut.io.images import transform_of

_DRY_RUN_PHOTOS = 5


class Status(enum.Enum):
    DONE = "done"
    REDONE = "changed and done again"
    KEPT = "already done"
    CORRECTED = "kept as corrected"
    FAILED = "failed"


class Outcome(NamedTuple):
    photo: Photo
    status: Status
    problem: str = ""


def process(
    photo: Photo,
    folder: OutputFolder,
    companions: dict[str, Pairs],
    threads: int,
    client: Any = None,
) -> Outcome:
    """Bring a photo's results up to date. A fault of the photo is an outcome; of the disk, an error.

    `companions` has the files for keywords that take an array, such as `mask`. A large raster is
    shared among the workers of `client`.
    """
    old = folder.entry(photo.name)
    try:
        sources = {keyword: pairs[photo.title] for keyword, pairs in companions.items()}
        digest = "+".join(
            map(digest_of, [photo.path, *(source.path for source in sources.values())])
        )
    except (ValueError, OSError) as error:
        return _failure(photo, error)
    revision = corrections.revision(folder.root, digest)
    changed = old is not None and old["sha256"] != digest
    if old and not changed and old["correction"] == revision and folder.is_whole(old):
        if old["path"] != str(photo.path):
            folder.record(
                {**old, "path": str(photo.path), "image": photo.title}, folder.rows(photo.name)
            )
        return Outcome(photo, Status.CORRECTED if revision else Status.KEPT)
    if old and changed and old["path"] != str(photo.path):
        problem = f"the results named {photo.name} are from another photo, {old['path']}"
        return _failure(
            photo, ValueError(f"{problem}: choose another output folder, or delete {old['labels']}")
        )
    if old and changed:
        folder.forget(old)
    try:
        if revision:
            result = corrected(read_photo(photo.path, folder.settings), folder, digest)
        else:
            result = _compute(photo, folder.settings, sources, threads, client)
    except (ValueError, TypeError, OSError, MemoryError) as error:
        return _failure(photo, error)
    try:
        save_result(photo, digest, revision, result, folder)
    except (ValueError, MemoryError) as error:  # A large raster is read only as it is saved.
        return _failure(photo, error)
    return Outcome(
        photo, Status.CORRECTED if revision else Status.REDONE if changed else Status.DONE
    )


def dry_run(photos: list[Photo], settings: dict[str, Any], companions: dict[str, Pairs]) -> None:
    """Raise the last failure unless the settings work on one of the first few photos."""
    for photo in photos[:_DRY_RUN_PHOTOS]:
        try:
            sources = {keyword: pairs[photo.title] for keyword, pairs in companions.items()}
            _compute(photo, settings, sources, 1)
            return
        except (ValueError, TypeError, OSError) as error:
            problem = _failure(photo, error).problem
    raise ValueError(f"{problem}; nothing was overwritten")


def digest_of(path: Path) -> str:
    """The SHA-256 of a file; of a Zarr store, that of its files' names and digests."""
    if path.is_dir():
        files = sorted(each for each in path.rglob("*") if each.is_file())
        listing = [(each.relative_to(path).as_posix(), digest_of(each)) for each in files]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _failure(photo: Photo, error: Exception) -> Outcome:
    problem = "not enough memory" if isinstance(error, MemoryError) else str(error)
    return Outcome(
        photo, Status.FAILED, problem if str(photo.path) in problem else f"{photo.path}: {problem}"
    )


def read_photo(path: Path, settings: dict[str, Any]) -> np.ndarray:
    return wavecut.read_image(path, channel_axis=settings.get("channel_axis", "auto"))


def _shape_of(image: np.ndarray) -> tuple[int, ...]:
    return image.shape[: max(len(image.shape) - 1, 2)]


def corrected(image: np.ndarray, folder: OutputFolder, digest: str) -> Result:
    """The result that a person has saved, of which there is no doubt."""
    labels, names = corrections.load(folder.root, digest, _shape_of(image))
    return Result(image, labels, {}, [1.0] * len(names), names)


def _compute(
    photo: Photo,
    settings: dict[str, Any],
    sources: dict[str, Source],
    threads: int,
    client: Any = None,
) -> Result:
    image: Any = open_large(photo.path, settings, client) or read_photo(photo.path, settings)
    options: dict[str, Any] = settings | {"channel_axis": len(image.shape) - 1, "threads": threads}
    for keyword, source in sources.items():
        is_map = keyword in ("texture", "edges")
        options[keyword] = (
            wavecut.read_image(source.path, channel_axis=-1)
            if is_map
            else source.read(_shape_of(image))
        )
    function, extras = options.pop("function"), {}
    if function == "foods":
        chosen = {name: options.get(name) for name in ("model", "mask", "device", "threads")}
        meal = wavecut.foods(image, **chosen)
        return Result(image, meal.labels, {}, meal.confidence.tolist())
    if function == "segment" and transform_of(photo.path) is not None:
        options.setdefault("method", "color")  # The networks know photos, not maps.
    if "sncut" in options:
        options["method"] = wavecut.SNcut(**options.pop("sncut"))
    if function == "fms":
        del options["threads"]
    if options.pop("graph", False):
        cut = {name: options.pop(name, None) for name in ("n_regions", "threshold")}
        tree = wavecut.hierarchy(image, **options)
        extras[f"graphs/{photo.name}.jpg"] = wavecut.draw_graph(
            image, tree, channel_axis=image.ndim - 1
        )
        return Result(image, tree.cut(**cut), extras)
    labels = getattr(wavecut, function)(image, **options)
    if options.get("return_times"):
        labels, extras[f"times/{photo.name}.npy"] = labels
    return Result(image, labels, extras)


def run_batch(
    photos: list[Photo],
    out: Path,
    settings: dict[str, Any],
    report: Callable[[Outcome], None],
    *,
    coco: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    client: Any = None,
) -> int:
    """Bring `out` up to date, and return how many photos it has results for.

    `settings` names a public `function`, and holds its keywords. One that takes an array is
    given as `{"files": folder}`, where each photo has a file. With a `client`, its cluster
    does the work.
    """
    threads = thread_count(threads)
    workers = min(threads, len(photos))
    # PyTorch reads this when it is imported; each worker would otherwise take every core.
    os.environ.setdefault("OMP_NUM_THREADS", str(threads // workers))
    coco = coco or (out / "coco.json").exists()
    titles, paths = [photo.title for photo in photos], [photo.path for photo in photos]
    companions = {
        keyword: Pairs(titles, Path(settings[keyword]["files"]), paths)
        for keyword, value in settings.items()
        if isinstance(value, dict) and "files" in value
    }
    check = functools.partial(dry_run, photos, settings, companions)
    with open_output(out.absolute(), settings, photos, overwrite, check) as folder:
        # A photo keeps the name that it first got, however it is reached this time.
        names = {entry["path"]: entry["name"] for entry in folder.entries()}
        photos = [photo._replace(name=names.get(str(photo.path), photo.name)) for photo in photos]
        work = functools.partial(
            process, folder=folder, companions=companions, threads=threads // workers
        )
        if client:
            from wavecut.app.batch.cluster import check_workers, process_on

            check_workers(client, [folder.root / "manifest.json", paths[0]])
            work = functools.partial(process_on, client, folder=folder, companions=companions)
            # Twice, so that each has its next photo at hand.
            workers = 2 * sum(client.nthreads().values())
        for outcome in parallel_map(work, photos, workers):
            report(outcome)
        if client:
            folder.sweep()
        folder.forget_renamed()
        return write_summaries(folder, coco)


def training_pairs(images: Path, masks: Path) -> dict[Path, Source]:
    """Each photo's mask. Of an output folder, only the photos that a person has checked count."""
    photos = find_photos([images])
    if not (masks / MARKER).is_dir():
        pairs = Pairs([photo.title for photo in photos], masks, [photo.path for photo in photos])
        return {photo.path: pairs[photo.title] for photo in photos}
    checked = checked_labels(masks)
    found = ((photo.path, checked.pop(digest_of(photo.path), None)) for photo in photos)
    lessons = {path: source for path, source in found if source}
    if not lessons:
        raise ValueError(
            f"no photo of {images} has been checked in {masks}: run wavecut review first"
        )
    return lessons


def checked_labels(root: Path) -> dict[str, Source]:
    """Those of an output folder that a person has checked, by their photo's SHA-256."""
    return {
        photo_hash(entry["sha256"]): Source(root / entry["labels"])
        for entry in read_manifest(root)["photos"]
        if entry["correction"]
    }
