"""Importing what an optional extra installs."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs(what: str, extra: str) -> Iterator[None]:
    """Turn a failed import into advice."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'{what} needs the {extra} extra: run pip install ".[{extra}]" in wavecut\'s folder'
        ) from error
