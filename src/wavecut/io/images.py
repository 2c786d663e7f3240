"""Reading an image file."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from wavecut.core.axes import band_axis
from wavecut.core.checks import check_size
from wavecut.core.pillow import deep_to_srgb, masked, orientation_of, to_array, upright
from wavecut.io.formats import is_tiff, is_zarr, open_picture, reading

if TYPE_CHECKING:
    from distributed import Client

    from wavecut.core.windows import LargeImage


# libpng warns of every interlaced file, which it decodes rightly.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read_image(
    path: str | os.PathLike[str], *, channel_axis: int | Literal["auto"] | None = "auto"
) -> NDArray[np.number | np.bool]:
    """Read a JPEG, PNG, WebP, HEIC, AVIF, MPO, BMP, TIFF, Zarr or `.npy` file, upright and in sRGB.

    Parameters
    ----------
    path : str or path
        The file, or a Zarr store's folder.
    channel_axis : int or None
        Only for a 3-D array in a file that does not say what its axes are: where the channels
        are, or None for a volume.

    Returns
    -------
    image : array
        (height, width) if grey, (height, width, channels), or (depth, height, width, channels)
        for a volume, so that every function takes it as it is. It is a masked array if the file
        declares any pixel transparent or nodata.

    Raises
    ------
    ValueError
        If the file is damaged, too large, ambiguous or no image.

    Examples
    --------
    >>> import wavecut
    >>> from PIL import Image
    >>> Image.new("RGB", (80, 60), "orange").save("photo.png")
    >>> wavecut.read_image("photo.png").shape
    (60, 80, 3)
    """
    path = Path(path)
    with reading(path):
        if path.suffix.lower() == ".npy":
            values, settled = np.load(path, mmap_mode="r"), False
        elif is_zarr(path):
            from wavecut.io.zarr import ZarrImage

            store = ZarrImage(path, channel_axis)
            check_size(store.shape[:-1], store.shape[-1])
            values, settled = store.whole(), True
        elif is_tiff(path):
            from wavecut.io.tiff import read_tiff

            values, settled = read_tiff(path)
        else:
            values, settled = _read_picture(path), True
        if not settled:
            values = _arranged(values, channel_axis)
            check_size(
                values.shape[: max(values.ndim - 1, 2)], values.shape[-1] ** (values.ndim > 2)
            )
        # A copy, since a decoder's array may be read-only or mapped to the file.
        return np.array(values, order="C", subok=np.ma.isMaskedArray(values))


def _read_picture(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        image = open_picture(file)
        deep_colour = (
            image.format == "PNG" and image.mode.startswith("RGB") and ";16" in str(image.tile)
        )
        if not deep_colour:
            return to_array(image)
        # Pillow keeps only the high byte, which leaves 12-bit data with 16 levels.
        import imagecodecs

        values, hidden = imagecodecs.png_decode(path.read_bytes()), None
        if values.shape[-1] in (2, 4):
            values, hidden = (
                values[..., :3] if values.shape[-1] == 4 else values[..., 0],
                values[..., -1] == 0,
            )
        values = deep_to_srgb(values, image.info.get("icc_profile"))
        return upright(masked(values, hidden), orientation_of(image))


def _arranged(values: np.ndarray, channel_axis: int | str | None) -> np.ndarray:
    """A bare array with its channels last."""
    if values.ndim < 3:
        return values
    axis = band_axis(values.shape, channel_axis)
    return values[..., None] if axis is None else np.moveaxis(values, axis, -1)


def open_image(
    path: str | os.PathLike[str],
    *,
    channel_axis: int | Literal["auto"] | None = "auto",
    client: "Client | None" = None,
) -> "LargeImage":
    """Open a TIFF file or a Zarr store of any size, for `superpixels` to read by windows.

    Parameters
    ----------
    path : str or path
        The file, or a Zarr store's folder.
    channel_axis : int or None
        As for `read_image`.
    client : distributed.Client, optional
        A cluster to work on, whose workers see the same files. By default, threads do the work.

    Returns
    -------
    image : LargeImage
        No pixel has been read yet.

    Examples
    --------
    >>> import numpy as np, tifffile, wavecut
    >>> tifffile.imwrite("scene.tif", np.zeros((600, 800), np.uint16), tile=(256, 256))
    >>> wavecut.open_image("scene.tif").read(slice(0, 100), slice(0, 50)).shape
    (100, 50, 1)
    """
    path = Path(path).absolute()
    image: LargeImage | None = None
    with reading(path):
        if is_zarr(path):
            from wavecut.io.zarr import ZarrImage

            image = ZarrImage(path, channel_axis)
        elif is_tiff(path):
            from wavecut.io.tiff_windows import TiffImage

            image = TiffImage(path)
        if image is None or len(image.shape) > 3:
            raise ValueError("only a flat TIFF or Zarr image is read by windows: use read_image")
    image.client = client
    return image


def transform_of(path: Path) -> np.ndarray | None:
    """A GeoTIFF's `map_transform`; None for any other file."""
    if not is_tiff(path):
        return None
    from wavecut.io.tiff import map_transform

    with reading(path):
        return map_transform(path)
