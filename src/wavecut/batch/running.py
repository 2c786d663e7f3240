"""Working through a list of photos on every core."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

from wavecut.base.checks import thread_count
from wavecut.batch.claiming import open_output
from wavecut.batch.pairing import Pairs
from wavecut.batch.photos import Photo
from wavecut.batch.tables import write_summaries
from wavecut.batch.work import Outcome, process, rehearse

Item = TypeVar("Item")
Result = TypeVar("Result")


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
    check = functools.partial(rehearse, photos, settings, companions)
    with open_output(out.absolute(), settings, photos, overwrite, check) as folder:
        # A photo keeps the name that it first got, however it is reached this time.
        names = {entry["path"]: entry["name"] for entry in folder.entries()}
        photos = [photo._replace(name=names.get(str(photo.path), photo.name)) for photo in photos]
        work = functools.partial(
            process, folder=folder, companions=companions, threads=threads // workers
        )
        if client:
            from wavecut.batch.cluster import check_workers, process_on

            check_workers(client, [folder.root / "manifest.json", paths[0]])
            work = functools.partial(process_on, client, folder=folder, companions=companions)
            # Twice, so that each has its next photo at hand.
            workers = 2 * sum(client.nthreads().values())
        for outcome in in_parallel(work, photos, workers):
            report(outcome)
        if client:
            folder.sweep()
        folder.forget_renamed()
        return write_summaries(folder, coco)


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Results as they come. Few items are in hand at once, so memory stays flat and a stop is quick."""
    pool = ThreadPoolExecutor(workers)
    pending: set[Future[Result]] = set()
    try:
        for item in items:
            if len(pending) >= 2 * workers:
                done, pending = wait(pending, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
            pending.add(pool.submit(work, item))
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
