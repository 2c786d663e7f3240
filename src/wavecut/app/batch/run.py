"""Working through a list of photos, on every core or on a cluster that sees the same files."""

from __future__ import annotations

import contextlib
import enum
import errno
import functools
import logging
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import wavecut
from wavecut.app.batch import corrections, table
from wavecut.app.batch.claiming import claim_output
from wavecut.app.batch.corrections import photo_hash
from wavecut.app.batch.folder import Entry, OutputFolder, photo_of
from wavecut.app.batch.large import open_large, open_photo
from wavecut.app.batch.outputs import Segmented
from wavecut.app.batch.pairing import Pairs, Source
from wavecut.app.batch.photos import Photo, keep_names
from wavecut.app.batch.settings import Foods, Settings
from wavecut.core.checks import needs
from wavecut.core.threads import parallel_map, thread_count
from wavecut.io.formats import listed
from wavecut.measure.groups import check_adds_up

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10
#: A large raster keeps every worker of a cluster busy, and its table in this process.
_one_raster = threading.Lock()
_DRY_RUN_PHOTOS = 5
#: Starting processes costs as much as a few dozen thumbnails. The photo in a file of more bytes
#: spends nearly all its time in kernels, which threads share well.
_MANY_PHOTOS, _SMALL_BYTES = 64, 2**19
#: These say that a photo's name will not do for its results; any other stops the run.
_NAME_ERRORS = (
    errno.EEXIST,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.ENAMETOOLONG,
    errno.EINVAL,
    errno.EILSEQ,
)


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


class _Job(NamedTuple):
    """What all the photos of a run share."""

    folder: OutputFolder
    companions: dict[str, Pairs]  #: the files for keywords that take an array, such as `mask`
    corrected: dict[str, str]  #: the hash of each photo with a correction, by that of its pixels
    threads: int  #: for each photo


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
    companions = {name: Pairs(photos, where) for name, where in folder.settings.files().items()}
    dry_run = functools.partial(_dry_run, photos, folder.settings, companions)
    same_files = functools.partial(_same_files, photos, folder, companions)
    homes = Counter(photo.path.parent for photo in photos)
    crowded = (home for home, count in homes.items() if count >= _MANY_PHOTOS)
    with listed(crowded), claim_output(folder, photos, overwrite, dry_run, same_files):
        entries = folder.entries()
        photos = keep_names(photos, list(map(photo_of, entries)))
        notes = corrections.notes(folder.root)
        corrected = {note.pixels: digest for digest, note in notes.items() if note}
        job = _Job(folder, companions, corrected, threads // workers)
        work: Callable[[Photo], Outcome] = functools.partial(_process, job)
        if client:
            check_workers(client, [folder.root / "manifest.json", photos[0].path])
            work = functools.partial(_process_on, client, job._replace(threads=1))
            # Twice, so that each has its next photo at hand.
            workers = 2 * sum(client.nthreads().values())
        forks = not client and workers > 1 and _suits_processes(photos, folder.settings)
        outcomes = (_on_processes if forks else parallel_map)(work, photos, workers)
        for outcome in outcomes:
            report(outcome)
        if client:
            folder.sweep()
        held = folder.forget_renamed()
        titles = {photo_hash(entry["sha256"]): entry["image"] for entry in entries}
        hashes = [photo_hash(entry["sha256"]) for entry in held]
        for notice in corrections.tidy_unused(folder.root, set(hashes), titles):
            logging.getLogger(__name__).warning(notice)
        folder.write_summaries(held)
        return len(hashes)


def _suits_processes(photos: list[Photo], settings: Settings) -> bool:
    """Only Linux forks safely. Each process would need its own DINOv2, and none could use a GPU."""
    given = settings.given()
    if sys.platform != "linux" or len(photos) < _MANY_PHOTOS:
        return False
    if isinstance(settings, Foods) or given.get("method") == "deep" or "device" in given:
        return False
    files = [photo.path for photo in photos[:: len(photos) // _MANY_PHOTOS]]
    small = sum(os.path.isfile(file) and file.stat().st_size < _SMALL_BYTES for file in files)  # noqa: PTH113 (it never raises)
    return small > len(files) / 2


def _on_processes(
    work: Callable[[Photo], Outcome], photos: list[Photo], workers: int
) -> Iterator[Outcome]:
    """This process does the first new photo, so that the others start with its kernels."""
    from wavecut.app.batch.processes import forked_map

    remaining = iter(photos)
    for outcome in map(work, remaining):
        yield outcome
        if outcome.status in (Status.DONE, Status.REDONE):
            yield from forked_map(work, list(remaining), workers)


def _process(job: _Job, photo: Photo, client: Client | None = None) -> Outcome:
    """Bring a photo's results up to date. A fault of the photo is an outcome; of the disk, an error."""
    folder, settings = job.folder, job.folder.settings
    old = folder.entry(photo.name)
    try:
        sources, digest = _inputs(photo, settings, job.companions)
    except (ValueError, OSError) as error:
        return _failure(photo, error)
    revision = corrections.revision(folder.root, digest)
    if old and folder.is_current(old, digest, revision):
        folder.follow(old, photo)
        return Outcome(photo, Status.CORRECTED if revision else Status.KEPT)
    is_new = not old or photo_hash(old["sha256"]) != photo_hash(digest)
    is_other = old and is_new and old["path"] != str(photo.path)
    changed = old and old["sha256"] != digest
    try:
        is_corrected = revision or (old and old["correction"])
        image = photo.read(settings) if is_corrected else open_photo(photo.paths, settings, client)
        if (job.corrected or old) and is_new and not revision and isinstance(image, np.ndarray):
            revision = _follow_pixels(job, digest, image, old)
        if old and is_other and not (revision and revision == old["correction"]):
            problem = f"the results named {photo.name} are from another photo, {old['path']}"
            raise ValueError(f"{problem}: choose another output folder, or delete {old['labels']}")
        # Under a correction too, the method's own result is made, since that is what is scored.
        versions = {}
        try:
            versions[""] = _segment(image, settings, sources, job.threads)
        except ValueError:
            if not revision:
                raise
        if revision:
            result = corrections.load(folder.root, digest, _shape_of(image))
            versions[revision] = Segmented(image, result, settings)
    except (ValueError, TypeError, OSError, MemoryError) as error:
        if old and changed and not is_other:
            folder.forget(old)
        return _failure(photo, error)
    try:
        if old and changed:
            folder.forget(old)
        for stamp, segmented in versions.items():
            folder.save(photo, digest, stamp, segmented)
    except (ValueError, MemoryError, OSError) as error:  # A large raster is read as it is saved.
        if isinstance(error, OSError) and error.errno not in _NAME_ERRORS:
            raise
        return _failure(photo, error)
    return Outcome(
        photo, Status.CORRECTED if revision else Status.REDONE if changed else Status.DONE
    )


def _inputs(
    photo: Photo, settings: Settings, companions: dict[str, Pairs]
) -> tuple[dict[str, Source], str]:
    """The photo's files for keywords such as `mask`, and the digest of all that makes its result."""
    sources = {keyword: pairs[photo] for keyword, pairs in companions.items()}
    return sources, photo.digest(settings, (source.path for source in sources.values()))


def _same_files(photos: list[Photo], folder: OutputFolder, companions: dict[str, Pairs]) -> bool:
    """Whether some of the photos have results, and each of those from the files that it has now."""
    digests = {entry["sha256"] for entry in folder.entries()}
    hashes, verdicts = set(map(photo_hash, digests)), set()
    for photo in photos:
        with contextlib.suppress(ValueError, OSError):  # It will fail alone.
            if photo_hash(digest := _inputs(photo, folder.settings, companions)[1]) in hashes:
                verdicts.add(digest in digests)
    return verdicts == {True}


def _follow_pixels(job: _Job, digest: str, image: np.ndarray, old: Entry | None) -> str:
    """Give a file the correction of another with the same pixels, and return its revision."""
    root = job.folder.root
    source = job.corrected.get(corrections.pixel_digest(image)) if job.corrected else None
    # Version 0.1.0 kept no digest of the pixels, but its table has each region's means.
    is_unnoted = old and photo_hash(old["sha256"]) not in job.corrected.values()
    if not source and old and is_unnoted and _has_same_means(job.folder, old, image):
        corrections.write_note(root, source := old["sha256"], old["image"], image)
    if source:
        corrections.copy(root, source, digest)
    return corrections.revision(root, digest)


def _has_same_means(folder: OutputFolder, entry: Entry, image: np.ndarray) -> bool:
    """Whether an image gives the rows that an entry's correction gave."""
    shape, revision = _shape_of(image), corrections.revision(folder.root, entry["sha256"])
    if not (
        revision
        and revision == entry["correction"]
        and entry["regions"]
        and list(shape) == entry["shape"]
    ):
        return False
    labels = np.asarray(corrections.load(folder.root, entry["sha256"], shape).labels)
    names = [f"mean_{band + 1}" for band in range(entry["bands"])]
    measured = table.measure_photo(image, labels, folder.settings)
    means = [
        [",".join(block.get(name, "") for block in blocks) for name in names]
        for blocks in map(list, (folder.blocks(entry), table.blocks(measured)))
    ]
    return means[0] == means[1]


def _segment(
    image: np.ndarray | wavecut.LargeImage,
    settings: Settings,
    sources: dict[str, Source],
    threads: int,
) -> Segmented:
    if not isinstance(image, np.ndarray):
        check_adds_up(table.groups_of(settings))
    keywords = settings.keywords() | {"channel_axis": len(image.shape) - 1}
    for keyword, source in sources.items():
        if keyword in ("texture", "edges"):
            keywords[keyword] = wavecut.read_image(source.path, channel_axis=-1)
        else:
            keywords[keyword] = labels = np.ma.filled(source.read(_shape_of(image), ignore=()), 0)
            if keyword == "mask" and labels.all() and len(np.unique(labels)) == 2:
                raise ValueError(f"{source.path} masks nothing: one of its two values must be 0")
    return Segmented(image, settings.apply(image, keywords, threads), settings)


def _shape_of(image: np.ndarray | wavecut.LargeImage) -> tuple[int, ...]:
    return image.shape[: max(len(image.shape) - 1, 2)]


def _dry_run(photos: list[Photo], settings: Settings, companions: dict[str, Pairs]) -> None:
    """Raise the last failure unless the settings work on one of the first few photos."""
    for photo in photos[:_DRY_RUN_PHOTOS]:
        try:
            sources = {keyword: pairs[photo] for keyword, pairs in companions.items()}
            _segment(open_photo(photo.paths, settings), settings, sources, 1)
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
        try:
            from wavecut import __version__ as version
        except ImportError:
            version = "no"
        return version, [path for path in paths if not path.exists()]

    for worker, (version, missing) in client.run(look).items():
        if version != wavecut.__version__:
            raise OSError(f"the worker {worker} has {version} wavecut, not {wavecut.__version__}")
        if missing:
            raise OSError(f"the worker {worker} cannot see {missing[0]}: all must share its disk")


def _process_on(client: Client, job: _Job, photo: Photo) -> Outcome:
    """Process a photo on one worker of a cluster, or a large raster on all."""
    from distributed import KilledWorker

    if open_large(photo.paths, job.folder.settings):
        with _one_raster:
            return _process(job, photo, client)
    own = {keyword: pairs.only(photo) for keyword, pairs in job.companions.items()}
    try:
        return client.submit(_process, job._replace(companions=own), photo, pure=False).result()
    except KilledWorker:
        return Outcome(photo, Status.FAILED, f"{photo.path}: each worker that tried it died")
