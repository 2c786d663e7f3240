"""Reading labels and ground truth as people save them."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from wavecut.core.borders import contours
from wavecut.core.labels import as_labels, label_array
from wavecut.core.pillow import orientation_of, upright
from wavecut.io.annotations import read_shapes
from wavecut.io.formats import TIFF_SUFFIXES, is_photo, reading
from wavecut.io.images import read_image, read_stored
from wavecut.io.matlab import read_segmentations
from wavecut.io.photos import open_picture

#: The lossy kinds are here so that they get a message, and do not pass for missing.
LABEL_SUFFIXES = (
    *(".png", *TIFF_SUFFIXES, ".npy", ".zarr", ".mat", ".json", ".bmp", ".gif", ".pgm"),
    *(".webp", ".jpg", ".jpeg"),
)
_LOSSY_FORMATS = ("JPEG", "MPO", "HEIF", "AVIF")
#: No colour-coded file has this many colours that change from pixel to pixel.
_MOST_SCATTERED_COLORS = 64


def read_labels(
    path: str | os.PathLike[str], *, image: str | None = None
) -> NDArray[np.int32 | np.int64]:
    """Read labels from PNG, TIFF, Zarr, `.npy`, BSDS `.mat`, COCO JSON or labelme JSON.

    Grey values and palette indices are kept. In a colour-coded file, 0 is what is transparent,
    or else the commoner of black and white. Other colours count from 1, and so do drawn objects.

    Parameters
    ----------
    path : str or path
        The file, or a Zarr store's folder.
    image : str, optional
        The photo's name, if a COCO file holds more than one.

    Returns
    -------
    labels : integer array
        (height, width), or (annotators, height, width) for BSDS; every score takes either.

    Raises
    ------
    ValueError
        If the file is damaged, or was saved in a way that blends labels, such as JPEG.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> from PIL import Image
    >>> Image.fromarray(np.uint8([[[0, 0, 0], [255, 0, 0], [255, 0, 0]]])).save("mask.png")
    >>> wavecut.read_labels("mask.png").tolist()
    [[0, 1, 1]]
    """
    path = Path(path)
    with reading(path):
        match path.suffix.lower():
            case ".json":
                labels = read_shapes(path, image)
            case ".mat":
                labels = read_segmentations(path)
            case ".npy":
                labels = np.load(path, mmap_mode="r")
            case ".zarr":
                labels = np.ma.filled(read_image(path, channel_axis=None), 0)
                labels = labels[..., 0] if labels.ndim == 4 else labels
            case _:
                labels = _read_picture(path) if is_photo(path) else _read_raster(path)
                _refuse_blends(labels)
        labels = label_array(labels, name="it")
        return np.array(labels, np.int32 if labels.max() < 2**31 else np.int64, order="C")


def _read_raster(path: Path) -> np.ndarray:
    stored = read_stored(path)
    if stored.lossy:
        raise ValueError("its JPEG compression changes labels: save it with zlib or LZW")
    values = np.ma.getdata(stored.values)
    hidden = np.ma.getmaskarray(stored.values).all(axis=-1) | np.isnan(values[..., 0])
    if stored.palette is not None and not stored.description.georeference:
        values = stored.palette[values[..., 0], :3]
    if stored.transparent:
        return _number_colors(np.broadcast_to(values, (*hidden.shape, 3)), hidden)
    return _number_colors(np.where(hidden[..., None], 0, values))


def _read_picture(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        picture = open_picture(file)
        if picture.format in _LOSSY_FORMATS:
            raise ValueError(
                f"it is a {picture.format}, whose compression changes labels: save it as PNG"
            )
        if picture.mode in ("1", "L", "I", "I;16", "F") or _has_plain_palette(picture):
            labels = np.asarray(picture)
        elif ";16" in str(picture.tile):
            return _number_colors(np.atleast_3d(np.ma.filled(read_image(path), 0)))
        else:
            values = np.asarray(picture.convert("RGBA"))
            labels = _number_colors(values[..., :3], hidden=values[..., 3] == 0)
        return upright(labels, orientation_of(picture))


def _has_plain_palette(picture: Image.Image) -> bool:
    """Whether indices are the labels. An editor may have put the background at another index."""
    if picture.mode != "P":
        return False
    used = np.flatnonzero(picture.histogram())
    swatches = picture.resize((len(used), 1))
    swatches.putdata(used.tolist())
    colors = np.asarray(swatches.convert("RGBA"))[0]
    background = (colors[:, 3] == 0) | ~colors[:, :3].any(axis=1)
    return not background.any() or bool(background[0] and used[0] == 0)


def _number_colors(values: np.ndarray, hidden: np.ndarray | None = None) -> np.ndarray:
    """A label for each colour, or the values themselves if all are grey."""
    transparent = hidden is not None and hidden.any()
    if not transparent and (values.shape[-1] < 3 or (values == values[..., :1]).all()):
        return values[..., 0]
    bits = 8 * values.itemsize
    codes = values[..., :3].astype(np.int64) @ [1 << 2 * bits, 1 << bits, 1]
    background = (
        hidden
        if transparent
        else max(codes == 0, codes == 2 ** (3 * bits) - 1, key=np.count_nonzero)
    )
    runs = as_labels(np.where(background, 0, codes + 1)).runs  # type: ignore[arg-type]
    if runs.highest > _MOST_SCATTERED_COLORS and 2 * len(runs.labels) > runs.sizes()[1:].sum():
        raise ValueError(
            f"its {runs.highest:,} colours change from pixel to pixel: it is a photo, not labels"
        )
    return runs.paint()


def _refuse_blends(labels: np.ndarray) -> None:
    """Smoothing leaves in-between values, scattered along borders and with no inside of their own."""
    runs = as_labels(labels, name="it").runs
    sizes, pieces = runs.sizes(), runs.pieces()
    components = np.bincount(
        runs.labels[np.unique(pieces.labels, return_index=True)[1]], minlength=len(sizes)
    )
    specks = (components >= 4) & (sizes < 4 * components)
    if specks.sum() >= 3:
        inside = np.bincount(runs.paint()[~contours(labels)], minlength=len(sizes))
        blends = specks & (20 * inside <= sizes)
        if blends.sum() >= max(3, len(sizes) / 4):
            raise ValueError(
                f"{blends.sum()} of its {len(sizes)} values are only scattered specks, so it was smoothed, "
                "resized or once a JPEG: export it again without loss"
            )
