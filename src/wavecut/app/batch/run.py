"""Working through a list of photos, on every core or on a cluster that sees the same files."""

from __future__ import annotations

import contextlib
import enum
import functools
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.folder import OutputFolder, claim_output
from wavecut.app.batch.large import open_large
from wavecut.app.batch.outputs import Segmented
from wavecut.app.batch.photos import Pairs, Photo, Source, digest_of
from wavecut.app.batch.settings import Files, Segment, Settings
from wavecut.core.checks import needs
from wavecut.core.threads import parallel_map, thread_count
from wavecut.io.images import transform_of

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10
#: A large raster keeps every worker of a cluster busy, and its table in this process.
_one_raster = threading.Lock()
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


def run_batch(
    photos: list[Photo],
    folder: OutputFolder,
    report: Callable[[Outcome], None],
    overwrite: bool,
    threads: int | None,
    client: Client | None,
) -> int:
    """Bring a folder up to date, and return how many photos it has results for."""
    threads = thread_count(threads)
    workers = min(threads, len(photos))
    # PyTorch reads this when it is imported; each worker would otherwise take every core.
    os.environ.setdefault("OMP_NUM_THREADS", str(threads // workers))
    titles, paths = [photo.title for photo in photos], [photo.path for photo in photos]
    companions = {
        keyword: Pairs(titles, Path(value.files), paths)
        for keyword, value in folder.settings.given().items()
        if isinstance(value, Files)
    }
    check = functools.partial(_dry_run, photos, folder.settings, companions)
    with claim_output(folder, photos, overwrite, check):
        # A photo keeps the name that it first got, however it is reached this time.
        names = {entry["path"]: entry["name"] for entry in folder.entries()}
        photos = [photo._replace(name=names.get(str(photo.path), photo.name)) for photo in photos]
        work = functools.partial(_process, folder, companions, threads // workers)
        if client:
            check_workers(client, [folder.root / "manifest.json", paths[0]])
            work = functools.partial(_process_on, client, folder, companions)
            workers = 2 * sum(
                client.nthreads().values()
            )  # So that each has its next photo at hand.
        for outcome in parallel_map(work, photos, workers):
            report(outcome)
        if client:
            folder.sweep()
        folder.forget_renamed()
        return folder.write_summaries()


def _process(
    folder: OutputFolder,
    companions: dict[str, Pairs],
    threads: int,
    photo: Photo,
    client: Client | None = None,
) -> Outcome:
    """Bring a photo's results up to date. A fault of the photo is an outcome; of the disk, an error.

    `companions` has the files for keywords that take an array, such as `mask`.
    """
    old = folder.entry(photo.name)
    try:
        sources = {keyword: pairs[photo.title] for keyword, pairs in companions.items()}
        digest = "+".join(map(digest_of, [photo.path, *(each.path for each in sources.values())]))
    except (ValueError, OSError) as error:
        return _failure(photo, error)
    revision = corrections.revision(folder.root, digest)
    changed = old is not None and old["sha256"] != digest
    if old and not changed and old["correction"] == revision and folder.is_whole(old):
        if old["path"] != str(photo.path):
            folder.record(
                {**old, "path": str(photo.path), "image": photo.title}, folder.blocks(old)
            )
        return Outcome(photo, Status.CORRECTED if revision else Status.KEPT)
    if old and changed:
        if old["path"] != str(photo.path):
            problem = f"the results named {photo.name} are from another photo, {old['path']}"
            advice = f"choose another output folder, or delete {old['labels']}"
            return _failure(photo, ValueError(f"{problem}: {advice}"))
        folder.forget(old)
    try:
        if revision:
            image = wavecut.read_image(photo.path, channel_axis=folder.settings.channel_axis)
            result = corrections.load(folder.root, digest, _shape_of(image))
            segmented = Segmented(
                photo.path, image, transform_of(photo.path), result, folder.settings
            )
        else:
            segmented = _segment(photo, folder.settings, sources, threads, client)
    except (ValueError, TypeError, OSError, MemoryError) as error:
        return _failure(photo, error)
    try:
        folder.save(photo, digest, revision, segmented)
    except (ValueError, MemoryError) as error:  # A large raster is read only as it is saved.
        return _failure(photo, error)
    status = Status.REDONE if changed else Status.DONE
    return Outcome(photo, Status.CORRECTED if revision else status)


def _segment(
    photo: Photo,
    settings: Settings,
    sources: dict[str, Source],
    threads: int,
    client: Client | None = None,
) -> Segmented:
    large = open_large(photo.path, settings, client)
    image = large or wavecut.read_image(photo.path, channel_axis=settings.channel_axis)
    keywords = settings.given() | {"channel_axis": len(image.shape) - 1}
    for keyword, source in sources.items():
        if keyword in ("texture", "edges"):
            keywords[keyword] = wavecut.read_image(source.path, channel_axis=-1)
        else:
            keywords[keyword] = source.read(_shape_of(image))
    transform = transform_of(photo.path)
    if isinstance(settings, Segment) and transform is not None:
        keywords.setdefault("method", "color")  # The networks know photos, not maps.
    return Segmented(
        photo.path, image, transform, settings.apply(image, keywords, threads), settings
    )


def _shape_of(image: np.ndarray | wavecut.LargeImage) -> tuple[int, ...]:
    return image.shape[: max(len(image.shape) - 1, 2)]


def _dry_run(photos: list[Photo], settings: Settings, companions: dict[str, Pairs]) -> None:
    """Raise the last failure unless the settings work on one of the first few photos."""
    for photo in photos[:_DRY_RUN_PHOTOS]:
        try:
            sources = {keyword: pairs[photo.title] for keyword, pairs in companions.items()}
            _segment(photo, settings, sources, 1)
            return
        except (ValueError, TypeError, OSError) as error:
            problem = _failure(photo, error).problem
    raise ValueError(f"{problem}; nothing was overwritten")


def _failure(photo: Photo, error: Exception) -> Outcome:
    problem = "not enough memory" if isinstance(error, MemoryError) else str(error)
    named = problem if str(photo.path) in problem else f"{photo.path}: {problem}"
    return Outcome(photo, Status.FAILED, named)


@contextlib.contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client of the scheduler, which has a worker."""
    with needs("--scheduler", "dask"):
        import distributed
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError:
            raise OSError(f"the scheduler at {address} has no worker") from None
        try:
            yield client
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise OSError(f"the cluster failed, and what is done is kept: {error}") from error


def check_workers(client: Client, paths: list[Path]) -> None:
    """Refuse workers that would write elsewhere, or make other results."""

    # Nested, so that it is sent whole to a worker without wavecut.
    def look() -> tuple[str, list[Path]]:
        import importlib.metadata

        found = list(importlib.metadata.distributions(name="wavecut"))
        return found[0].version if found else "no", [path for path in paths if not path.exists()]

    for worker, (version, missing) in client.run(look).items():
        if version != wavecut.__version__:
            raise OSError(f"the worker {worker} has {version} wavecut, not {wavecut.__version__}")
        if missing:
            raise OSError(f"the worker {worker} cannot see {missing[0]}: all must share its disk")


def _process_on(
    client: Client, folder: OutputFolder, companions: dict[str, Pairs], photo: Photo
) -> Outcome:
    """Process a photo on one worker of a cluster, or a large raster on all."""
    from distributed import KilledWorker

    if open_large(photo.path, folder.settings):
        with _one_raster:
            return _process(folder, companions, 1, photo, client)
    own = {keyword: pairs.only(photo.title) for keyword, pairs in companions.items()}
    try:
        return client.submit(_process, folder, own, 1, photo, pure=False).result()
    except KilledWorker:
        return Outcome(photo, Status.FAILED, f"{photo.path}: each worker that tried it died")
