"""Sharing quick jobs between forked processes, since threads would only take turns at their Python.

A fork starts with all that is imported and compiled, whereas a new interpreter needs half a second.
"""

import ctypes
import gc
import itertools
import logging.handlers
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue
from typing import TypeVar, cast

Item = TypeVar("Item")
Output = TypeVar("Output")

#: Asking for work costs about a tenth of a thumbnail, so a process takes this many items at once.
CHUNK = 8
_PR_SET_PDEATHSIG = 1


def forked_map(
    work: Callable[[Item], Output], items: Sequence[Item], workers: int
) -> Iterator[Output]:
    """Results as they come. No process outlives the iteration or this process. For Linux only."""
    context = multiprocessing.get_context("fork")
    chunks = (slice(start, start + CHUNK) for start in range(0, len(items), CHUNK))
    processes, busy = [], []
    try:
        for chunk in itertools.islice(chunks, workers):
            ours, theirs = context.Pipe()
            with theirs:
                process = context.Process(target=_serve, args=(work, items, theirs, os.getpid()))
                process.start()
            processes.append(process)
            busy.append(ours)
            ours.send(chunk)
        while busy:
            pipe = cast(Connection, wait(busy)[0])
            try:
                outputs, records, error = pipe.recv()
                busy.remove(pipe)
                for chunk in itertools.islice(chunks, 1):
                    pipe.send(chunk)
                    busy.append(pipe)
            except (EOFError, ConnectionError):
                raise OSError(
                    "a worker process died, perhaps for lack of memory: what is done is kept, "
                    "so run the same command again, with fewer --threads"
                ) from None
            for record in records:
                logging.getLogger(record.name).handle(record)
            yield from outputs
            if error:
                raise error
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()


def _serve(
    work: Callable[[Item], Output], items: Sequence[Item], pipe: Connection, parent: int
) -> None:
    """The parent alone answers Ctrl-C and speaks to the user."""
    gc.freeze()  # Looking for garbage among the parent's objects would copy their pages.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    logged: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logging.getLogger("wavecut").handlers = [logging.handlers.QueueHandler(logged)]
    while os.getppid() == parent:  # It may have died before `prctl`.
        outputs, error = [], None
        try:
            for item in items[pipe.recv()]:
                outputs.append(work(item))
        except Exception as raised:
            raised.add_note(traceback.format_exc())
            error = raised
        pipe.send((outputs, [logged.get() for _ in range(logged.qsize())], error))
