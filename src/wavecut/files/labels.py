"""Writing label files."""

import os
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from wavecut.base.atomic import replacing
from wavecut.files.kinds import TIFF_SUFFIXES, is_tiff
from wavecut.inputs.labels import label_array

_MOST_IN_PNG = 2**16 - 1


def write_labels(
    path: str | os.PathLike[str], labels: Any, *, like: str | os.PathLike[str] | None = None
) -> None:
    """Write labels without loss, as a 16-bit `.png` or a `.tif`. The file is whole or untouched.

    Parameters
    ----------
    path : str or path
        A PNG holds an image with labels up to 65,535. A TIFF holds any, and volumes.
    labels : array-like
    like : str or path, optional
        The file that was segmented. If it is a GeoTIFF, its georeferencing is kept.
    """
    path, array = Path(path), label_array(labels)
    place = _place_of(like)
    suffix, highest = path.suffix.lower(), int(array.max())
    if suffix not in (".png", *TIFF_SUFFIXES):
        raise ValueError(f"labels are written as .png or .tif, not as {path.name}")
    if suffix == ".png" and suffix_for(array, like) != ".png":
        raise ValueError(
            f"{path.name} cannot hold a volume, labels above {_MOST_IN_PNG:,} or georeferencing: use .tif"
        )
    array = array.astype(np.promote_types(np.min_scalar_type(highest), np.uint16), order="C")
    with replacing(path) as unfinished:
        if suffix == ".png":
            # Rows of labels repeat the row above, so that filter alone compresses best and fastest.
            png = imagecodecs.PNG
            unfinished.write_bytes(
                imagecodecs.png_encode(
                    array, level=1, filter=png.FILTER.UP, strategy=png.STRATEGY.RLE
                )
            )
        else:
            from wavecut.files.tiff import write_tiff

            write_tiff(unfinished, array, place)


def suffix_for(labels: np.ndarray, like: str | os.PathLike[str] | None) -> str:
    """ ".png" if that can hold all there is to keep, and otherwise ".tif"."""
    fits = labels.ndim == 2 and labels.max() <= _MOST_IN_PNG and not _place_of(like)
    return ".png" if fits else ".tif"


def _place_of(like: str | os.PathLike[str] | None) -> list[tuple[Any, ...]]:
    if like is None or not is_tiff(Path(like)):
        return []
    from wavecut.files.tiff import georeferencing

    return georeferencing(Path(like))
