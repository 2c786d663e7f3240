"""Which files are images, of what format, and which other files belong to them."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

TIFF_SUFFIXES = (".tif", ".tiff")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".bmp", ".gif"),
    *(".heic", ".heif", ".hif", ".avif", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm"),
    *(*TIFF_SUFFIXES, ".btf", ".tf8", ".gtiff", ".svs", ".lsm", ".stk"),
    *(".jp2", ".j2k", ".j2c", ".jpf", ".jpx", ".vrt", *NIFTI_SUFFIXES, ".npy", ".zarr"),
)
#: Formats go by the names of GDAL's drivers, and are known by content, as files are often misnamed.
_SIGNATURES = {
    "GTiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "JP2OpenJPEG": (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"),
    "JPEG": (b"\xff\xd8\xff",),
    "PNG": (b"\x89PNG",),
    "GIF": (b"GIF87a", b"GIF89a"),
}
#: These are so short that raw numbers may begin with them.
_SHORT_SIGNATURES = {"BMP": b"BM", "WEBP": b"RIFF"}
PHOTO_DRIVERS = ("JPEG", "PNG", "GIF", *_SHORT_SIGNATURES)
RASTER_DRIVERS = ("GTiff", "JP2OpenJPEG", "VRT", "ENVI")
_ENVI_SUFFIXES = ("", ".dat", ".img", ".bsq", ".bil", ".bip", ".raw", ".bin", ".envi", ".hyspex")
#: GDAL looks for the first of these after a file's name, and for the second after its stem.
_AFTER_NAME = (".aux.xml", ".aux", ".msk", ".ovr")
_AFTER_STEM = (".wld", ".tab", ".aux", ".rpb", "_rpc.txt")


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any(
        (path / name).exists() for name in ("zarr.json", ".zarray", ".zgroup")
    )


def format_of(path: Path) -> str:
    """GDAL's driver, "Zarr", "NumPy" or "NIfTI"; or "" for whatever only Pillow may know."""
    if is_zarr(path):
        return "Zarr"
    with path.open("rb", buffering=0) as file:
        start = file.read(1024)
    if path.suffix.lower() == ".npy":
        return "NumPy"
    if path.name.lower().endswith(NIFTI_SUFFIXES):
        return "NIfTI"
    for name, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return name
    if b"<VRTDataset" in start:
        return "VRT"
    if _envi_header(path):
        return "ENVI"
    return next((name for name, mark in _SHORT_SIGNATURES.items() if start.startswith(mark)), "")


#: The suffixes in each folder that `listed` has listed, by the folder's path with a separator.
_suffixes_in: dict[str, frozenset[str]] = {}


@contextlib.contextmanager
def listed(folders: Iterable[Path]) -> Iterator[None]:
    """Meanwhile, look in these folders only for the kinds of side-car that they hold now.

    Otherwise each image costs two dozen calls to the file system, whenever it is read or hashed.
    """
    for folder in folders:
        with contextlib.suppress(OSError):
            _suffixes_in[f"{folder}{os.sep}"] = frozenset(map(_last_part, os.listdir(folder)))  # noqa: PTH208
    try:
        yield
    finally:
        _suffixes_in.clear()


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].lower()


@functools.lru_cache
def _worth_trying(endings: tuple[str, ...], present: frozenset[str] | None) -> list[str]:
    kept = (each for each in endings if present is None or not each or _last_part(each) in present)
    return list(dict.fromkeys(each for ending in kept for each in (ending, ending.upper())))


def _existing(path: Path, base: str, endings: tuple[str, ...]) -> list[Path]:
    """Strings are several times faster than paths, and `access` than a `stat` that fails."""
    folder = str(path).removesuffix(path.name)
    names = (base + each for each in _worth_trying(endings, _suffixes_in.get(folder)))
    found = (name for name in names if name != path.name and os.access(folder + name, os.F_OK))
    return [file for name in found if (file := path.with_name(name)).is_file()]


def _envi_header(path: Path) -> Path | None:
    if path.suffix.lower() in _ENVI_SUFFIXES:
        for header in (
            *_existing(path, path.name, (".hdr",)),
            *_existing(path, path.stem, (".hdr",)),
        ):
            with header.open("rb") as file:
                if file.read(4) == b"ENVI":
                    return header
    return None


def data_file(path: Path) -> Path:
    """The file itself, or the data of an ENVI header, by which people often name it."""
    is_header = path.suffix.lower() == ".hdr"
    return next(iter(_existing(path, path.stem, _ENVI_SUFFIXES) if is_header else ()), path)


def side_cars(path: Path) -> list[Path]:
    """The files beside an image from which GDAL takes its place, nodata, mask or overviews."""
    ending = path.suffix.lower()
    world_files = (f".{ending[1]}{ending[-1]}w", f"{ending}w") if ending else ()
    return [
        *_existing(path, path.name, _AFTER_NAME),
        *_existing(path, path.stem, (*world_files, *_AFTER_STEM)),
        *filter(None, [_envi_header(path)]),
    ]


def renamed(side_car: Path, image: Path, stem: str) -> str:
    """The name that a side-car would have if its image had this stem."""
    return stem + side_car.name.removeprefix(image.stem)


def is_side_car(path: Path) -> bool:
    """By its name."""
    world_files = (".tfw", ".tifw", ".tiffw", ".jgw", ".jpgw", ".pgw", ".pngw", ".j2w", ".bpw")
    return path.name.lower().endswith((*_AFTER_NAME, *_AFTER_STEM, *world_files, ".hdr", ".prj"))


def is_image(path: Path) -> bool:
    """By its name, or by the ENVI header beside it."""
    return path.name.lower().endswith(SUFFIXES) or bool(_envi_header(path) and path.is_file())


def is_photo(path: Path) -> bool:
    """Whether Pillow reads all that there is to know of it."""
    kind = format_of(path)
    return not kind or (kind in PHOTO_DRIVERS and not side_cars(path))


def is_windowed(path: Path) -> bool:
    """Whether its format can be read by windows."""
    return format_of(data_file(path)) in (*RASTER_DRIVERS, "Zarr")


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.name.lower().endswith(".nii.gz") else path.stem


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into a ValueError that names the file."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError, MemoryError, ImportError):
        raise
    except KeyError as error:
        raise ValueError(f"cannot read {path}: it has no {error}") from error
    except Exception as error:
        cause = str(error).removeprefix(f"cannot read {path}: ") or type(error).__name__
        raise ValueError(f"cannot read {path}: {cause}") from error
