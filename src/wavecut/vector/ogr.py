"""Writing GeoPackages and Shapefiles through pyogrio. Each is made aside, and then put in place."""

import contextlib
import itertools
import shutil
import sqlite3
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from wavecut.core.atomic import scratch_folder
from wavecut.core.checks import needs
from wavecut.vector.layer import Columns, Layer

with needs("GeoPackage or Shapefile", "geo"):
    import pyogrio.errors
    import pyogrio.raw
    import shapely

#: dBASE's limits: bytes in a field's name, bytes in a text, and fields.
_NAME_BYTES, _TEXT_BYTES, _MOST_FIELDS = 10, 254, 255
#: GDAL gives a Shapefile's numbers 24 characters, and cuts off the digits that do not fit.
_MOST_NUMBER = 1e23
#: A Shapefile's own files, and the indices and CRS that others add, which would be out of date.
_PARTS = ".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj"


def write_geopackage(path: Path, layer: Layer, name: str) -> None:
    """Add the layer to a copy of the file, and bring that back in one transaction.

    SQLite makes both copies, since a GIS that has the file open keeps edits in a journal beside it.
    """
    with scratch_folder(path) as folder, _plain_errors(path):
        copy, existed = folder / "copy.gpkg", path.exists() and path.stat().st_size > 0
        others = _contents(path) - {(name, "features")} if existed else set()
        if taken := [other for other, _ in others if other.lower() == name.lower()]:
            raise ValueError(f"{path} already holds {taken[0]!r}: give the polygons another layer")
        if existed:
            _copy_database(path, copy)
        with _for_pyogrio(copy) as plain:
            _write(plain, layer, _for_geopackage, layer=name)
        if not others <= _contents(copy):  # pyogrio starts afresh if GDAL cannot open a file.
            raise ValueError(f"no layer can be added to {path}: choose another file")
        if existed:
            _copy_database(copy, path)
        else:
            copy.replace(path)


def _contents(path: Path) -> set[tuple[str, str]]:
    with contextlib.closing(sqlite3.connect(path)) as database:
        return set(database.execute("SELECT table_name, data_type FROM gpkg_contents"))


def _copy_database(source: Path, target: Path) -> None:
    def stop_if_locked(status: int, *_: int) -> None:  # Or it would wait for ever.
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise PermissionError(f"{source} or {target} is being changed by another program")

    with (
        contextlib.closing(sqlite3.connect(source)) as old,
        contextlib.closing(sqlite3.connect(target)) as new,
    ):
        old.backup(new, progress=stop_if_locked)


def _for_geopackage(columns: Columns) -> Columns:
    names = _distinct(columns, lambda name: name, taken=("fid", "geom"))
    return dict(zip(names, columns.values(), strict=True))


def write_shapefile(path: Path, layer: Layer) -> None:
    """The old `.shp` goes first and the new one comes last, so no reader sees a mixture."""
    spellings = (path.with_suffix(case(part)) for part in _PARTS for case in (str.lower, str.upper))
    old = [part for part in dict.fromkeys([path, *spellings]) if part.exists()]
    if old and (old[0].suffix.lower() != ".shp" or any(part.is_dir() for part in old)):
        raise ValueError(
            f"{old[0]} is in the way, and is no part of a Shapefile: choose another name"
        )
    with scratch_folder(path) as folder, _plain_errors(path):
        options = {"2GB_LIMIT": "YES", "RESIZE": "YES"}
        with _for_pyogrio(folder / "new.shp") as plain:
            _write(plain, layer, _for_shapefile, encoding="UTF-8", layer_options=options)
        new = [(part, path.with_suffix(part.suffix)) for part in folder.glob("new.*")]
        moves = [(part, folder / f"old{number}") for number, part in enumerate(old)]
        moves += [pair for pair in new if pair[0].suffix != ".shp"] + [(folder / "new.shp", path)]
        with contextlib.ExitStack() as undo:
            for source, target in moves:
                if source.exists():  # On some disks, two spellings are one file.
                    source.rename(target)
                    undo.callback(target.rename, source)
            undo.pop_all()


def _for_shapefile(columns: Columns) -> Columns:
    texts = (cell for values in columns.values() if values.dtype == object for cell in values)
    if len(columns) > _MOST_FIELDS or any(len((t or "").encode()) > _TEXT_BYTES for t in texts):
        raise ValueError(
            f"a Shapefile holds {_MOST_FIELDS} columns, and texts of {_TEXT_BYTES} bytes: use .gpkg"
        )
    for name, values in columns.items():
        if values.dtype.kind == "f" and (abs(values) >= _MOST_NUMBER).any():
            raise ValueError(f"column {name!r} has a number too large for a Shapefile: use .gpkg")
    return dict(zip(_distinct(columns, _shortened), columns.values(), strict=True))


def _shortened(name: str) -> str:
    """Letters go from the longest word first, so that each word is still seen, and a band's number."""
    words = name.replace(" ", "_").replace(":", "_").split("_")
    while len("_".join(words).encode()) > _NAME_BYTES:
        longest = max(range(len(words)), key=lambda n: (not words[n].isdigit(), len(words[n]), n))
        words[longest] = words[longest][:-1]
        words = list(filter(None, words))
    return "_".join(words)


def _distinct(
    names: Iterable[str], fit: Callable[[str], str], taken: Iterable[str] = ()
) -> list[str]:
    """Names that differ in more than case. Those that fit as they are have the first choice."""
    used, chosen = {"", *taken}, dict.fromkeys(names, "")
    for name in sorted(chosen, key=lambda name: fit(name) != name):
        tries = map(fit, itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2))))
        chosen[name] = next(each for each in tries if each.lower() not in used)
        used.add(chosen[name].lower())
    return list(chosen.values())


def _write(
    path: Path, layer: Layer, adapt: Callable[[Columns], Columns], /, **options: object
) -> None:
    for number, (outlines, columns) in enumerate(layer.parts):
        points, fields = (
            outlines.points.take(outlines.vertices, axis=0).astype(float),
            adapt(columns),
        )
        offsets = outlines.rings, outlines.pieces, outlines.regions
        shapes = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, points, offsets)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.raw.write(
                str(path),
                shapely.to_wkb(shapes),
                list(fields.values()),
                list(fields),
                geometry_type="MultiPolygon",
                crs=layer.crs or None,
                append=number > 0,
                **options,
            )


@contextlib.contextmanager
def _for_pyogrio(path: Path) -> Iterator[Path]:
    """pyogrio takes what precedes a "!" for an archive, so such a folder's files are made elsewhere."""
    if "!" not in str(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as elsewhere:
        shutil.copytree(path.parent, elsewhere, dirs_exist_ok=True)
        yield Path(elsewhere, path.name)
        shutil.copytree(elsewhere, path.parent, dirs_exist_ok=True)


@contextlib.contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(f"polygons cannot be written to {path}: {error}") from error
