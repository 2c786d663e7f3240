"""Running a batch on a `distributed` cluster whose workers see the same files."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import wavecut
from wavecut.app.batch.folder import OutputFolder
from wavecut.app.batch.large import open_large
from wavecut.app.batch.photos import Pairs, Photo
from wavecut.app.batch.run import Outcome, Status, process
from wavecut.core.checks import needs

with needs("--scheduler", "dask"):
    import distributed

_PATIENCE = 10
#: A raster keeps every worker busy, and its table in this process.
_one_raster = threading.Lock()


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler, which has a worker."""
    try:
        client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _PATIENCE)
        except TimeoutError:
            raise OSError(f"the scheduler at {address} has no worker") from None
        try:
            yield client
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise OSError(f"the cluster failed, and what is done is kept: {error}") from error


def check_workers(client: Any, paths: list[Path]) -> None:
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


def process_on(
    client: Any, photo: Photo, folder: OutputFolder, companions: dict[str, Pairs]
) -> Outcome:
    """`process` a photo on one worker, or a large raster on all."""
    if open_large(photo.path, folder.settings):
        with _one_raster:
            return process(photo, folder, companions, 1, client)
    own = {keyword: pairs.only(photo.title) for keyword, pairs in companions.items()}
    try:
        return client.submit(process, photo, folder, own, 1, pure=False).result()
    except distributed.KilledWorker:
        return Outcome(photo, Status.FAILED, f"{photo.path}: each worker that tried it died")
