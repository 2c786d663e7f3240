"""Reading labels and ground truth as people save them, and masking what they leave out."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wavecut.core.arrays import as_array
from wavecut.core.checks import check_size, whole_number
from wavecut.core.labels import label_array, says_nothing
from wavecut.io.annotations import read_shapes
from wavecut.io.formats import TIFF_SUFFIXES, reading
from wavecut.io.label_images import LabelImage, read_label_image
from wavecut.io.matlab import read_segmentations

#: The lossy kinds are here so that they get a message, and do not pass for missing.
LABEL_SUFFIXES = (
    *(".png", *TIFF_SUFFIXES, ".npy", ".zarr", ".mat", ".json", ".bmp", ".gif", ".pgm", ".ppm"),
    *(".nii", ".nii.gz", ".jp2", ".vrt", ".webp", ".jpg", ".jpeg"),
)


def read_labels(
    path: str | os.PathLike[str],
    ignore: int | str | Iterable[int | str] | None = None,
    *,
    image: str | None = None,
) -> NDArray[np.int32 | np.int64]:
    """Read labels from an image, a raster, NIfTI, `.npy`, BSDS `.mat`, COCO JSON or labelme JSON.

    Grey values and palette indices are kept. In a colour-coded file, 0 is what is transparent,
    or else the commoner of black and white. Other colours count from 1, and so do drawn objects.

    Parameters
    ----------
    path : str or path
        The file, or a Zarr store's folder.
    ignore : int, str or a list of them, optional
        What else to mask: labels, colours such as "#ff8000", or a JSON file's class names. An
        empty list keeps a lone 255 as a label.
    image : str, optional
        The photo's name, if a COCO file holds more than one.

    Returns
    -------
    labels : integer array
        (height, width), a volume, or (annotators, height, width) for BSDS. It is a masked array if
        the file leaves any pixel out, by -1, nodata, `iscrowd`, `__ignore__`, or a lone 255 above
        small class numbers. No score counts those pixels, and `train` does not learn from them.

    Raises
    ------
    ValueError
        If the file is damaged, or was saved in a way that blends labels, such as JPEG.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> from PIL import Image
    >>> Image.fromarray(np.uint8([[0, 1, 1, 7]])).save("mask.png")
    >>> wavecut.read_labels("mask.png", ignore=7).tolist()
    [[0, 1, 1, None]]
    """
    path = Path(path)
    numbers, names = _as_ignored(ignore)
    with reading(path):
        try:
            return _read(
                path, image, numbers, names, guess=ignore is None or bool(numbers or names)
            )
        except MemoryError as error:  # A few bytes of JSON can ask for a gigabyte.
            raise ValueError("its labels do not fit in the memory that is free") from error


def _read(
    path: Path, image: str | None, numbers: list[int], names: list[str], guess: bool
) -> NDArray[np.int32 | np.int64]:
    match path.suffix.lower():
        case ".json":
            return _masked(read_shapes(path, image, names), numbers)
        case ".mat":
            found = LabelImage(read_segmentations(path))
        case ".npy":
            found = LabelImage(np.load(path, mmap_mode="r"))
        case _:
            found = read_label_image(path)
    named = [label for name in names for label in found.labels_of_color(name)]
    labels = _masked(found.labels, numbers + named)
    void = found.guessed_void(labels) if guess else None
    return labels if void is None else _masked(labels, [void])


def _as_ignored(ignore: int | str | Iterable[int | str] | None) -> tuple[list[int], list[str]]:
    if ignore is None:
        return [], []
    listed = [ignore] if isinstance(ignore, str) or not isinstance(ignore, Iterable) else [*ignore]
    names = [each for each in listed if isinstance(each, str)]
    return [whole_number("ignore", each, -(2**63)) for each in listed if each not in names], names


def _masked(stored: np.ndarray, ignored: list[int]) -> NDArray[np.int32 | np.int64]:
    """Checked labels. Under the mask, a stored integer stays if it is not negative."""
    values, void = as_array("it", np.ma.getdata(stored)), np.ma.getmask(stored)
    check_size(values.shape)
    if ignored:
        void = void | np.isin(values, ignored)
    if values.dtype.kind in "if" and values.size and not values.min() >= 0:
        void = void | says_nothing(values)
        if (lowest := values.min(where=~void, initial=0)) < 0:
            raise ValueError(
                f"it holds {lowest:g}: if that marks pixels to leave out, name it in ignore"
            )
    if void.any() and values.dtype.kind in "if":
        values = np.where(void & (values.dtype.kind == "f" or values < 0), 0, values)
    labels = label_array(values, name="it")
    labels = np.array(labels, np.int32 if labels.max() < 2**31 else np.int64, order="C")
    if not void.any():
        return labels
    return np.ma.MaskedArray(labels, np.array(void, order="C"), fill_value=0)
