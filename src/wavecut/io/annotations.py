"""Regions that are stored as shapes: reading COCO and labelme JSON, and writing COCO's RLE."""

import base64
import functools
import io
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from wavecut.core.checks import check_size
from wavecut.core.labels import VOID
from wavecut.io.photos import open_picture

#: A parsed JSON object, whose members are checked where they are used.
Json = dict[str, Any]
#: Where a run of pixels starts and stops, counting down the columns.
Span = tuple[int, int]

_SHAPES_WITHOUT_AREA = ("point", "points", "line", "linestrip")
#: A point may overhang the image, but one this many image sides away is a fault in the file.
_FARTHEST_POINT = 10
#: In pixels. pycocotools takes 80 bytes for each, and crashes if it cannot have them.
_LONGEST_OUTLINE = 2**20


class _Document:
    """A parsed file, with a COCO file's images by name and annotations by image."""

    def __init__(self, path: Path) -> None:
        self.data = json.loads(path.read_bytes())
        self.is_coco = isinstance(self.data, dict) and "images" in self.data
        if not self.is_coco and not (isinstance(self.data, dict) and "shapes" in self.data):
            raise ValueError(
                'it is neither COCO JSON (with "images") nor labelme JSON (with "shapes")'
            )
        self.images: dict[str, Json] = {}
        self.annotations = defaultdict(list)
        if self.is_coco:
            self.images = {
                PureWindowsPath(image["file_name"]).as_posix(): image
                for image in self.data["images"]
            }
            ids = {str(image["id"]) for image in self.images.values()}
            if len(ids) < len(self.data["images"]):
                raise ValueError("two of its images have the same id or file name")
            for annotation in self.data["annotations"]:
                if str(annotation["image_id"]) not in ids:
                    raise ValueError(
                        f"an annotation has image_id {annotation['image_id']!r}, which no image has"
                    )
                self.annotations[str(annotation["image_id"])].append(annotation)
        self.has_masks = self.is_coco and any(map(_has_mask, self.data["annotations"]))

    def category_ids(self, names: Collection[str]) -> list[str]:
        """A file of several images lists every category, so a name that it lacks is a mistake."""
        known = {str(each["id"]): each["name"] for each in self.data.get("categories", ())}
        if len(self.images) > 1 and (unknown := set(names).difference(known.values())):
            raise ValueError(f"it has no category {min(unknown)!r} to ignore")
        return [number for number, name in known.items() if name in names]


@functools.lru_cache(maxsize=1)
def _parse(path: Path, _version: tuple[int, int]) -> _Document:
    return _Document(path)


def _document(path: Path) -> _Document:
    """One COCO file serves a whole set, so the last file read is kept until it changes."""
    status = path.stat()
    return _parse(path.resolve(), (status.st_mtime_ns, status.st_size))


def coco_images(path: Path) -> list[str] | None:
    """The file names that a COCO file lists; None for a labelme file."""
    document = _document(path)
    return list(document.images) if document.is_coco else None


def read_shapes(path: Path, image: str | None, ignored: Collection[str]) -> NDArray[np.int32]:
    """A label for each object, `VOID` for what is left out or of an `ignored` class, and else 0."""
    document = _document(path)
    if not document.is_coco:
        return _draw_labelme(document.data, {"__ignore__", *ignored})
    names = list(document.images)
    if image is not None:
        names = (
            [image]
            if image in names
            else [name for name in names if image in (Path(name).name, Path(name).stem)]
        )
    if len(names) != 1:
        wanted = "say which with image=" if image is None else f"one must be named {image!r}"
        raise ValueError(f"{len(names)} of its images could be meant: {wanted}")
    return _draw_coco(document, document.images[names[0]], ignored)


def _canvas(height: float | str, width: float | str) -> NDArray[np.int32]:
    if not all(re.fullmatch(r"[1-9]\d*(\.0*)?", str(each)) for each in (height, width)):
        raise ValueError(f"it gives its image a height of {height!r} and a width of {width!r}")
    shape = int(float(height)), int(float(width))
    check_size(shape)
    return np.zeros(shape, np.int32)


def _draw_coco(document: _Document, image: Json, ignored: Collection[str]) -> NDArray[np.int32]:
    """COCO gives overlaps no order, so the smaller object shows, and any object over a crowd."""
    canvas = _canvas(image["height"], image["width"])
    ignored_ids = document.category_ids(ignored) if ignored else []
    voids: list[list[Span]] = []
    objects: list[list[Span]] = []
    for annotation in document.annotations[str(image["id"])]:
        is_crowd = any(annotation.get(key) in (1, "1") for key in ("iscrowd", "ignore"))
        is_void = is_crowd or str(annotation.get("category_id")) in ignored_ids
        if not _has_mask(annotation):
            annotation, is_void = _box_as_mask(annotation, document), True
        if spans := [span for span in _spans(annotation, canvas) if span[0] < span[1]]:
            (voids if is_void else objects).append(spans)
    by_size = sorted(enumerate(objects, 1), key=lambda each: -np.diff(each[1]).sum())
    by_columns = canvas.ravel()
    for number, spans in [*((VOID, each) for each in voids), *by_size]:
        for start, stop in spans:
            by_columns[start:stop] = number
    return by_columns.reshape(canvas.shape[::-1]).T


def _has_mask(annotation: Json) -> bool:
    return annotation.get("segmentation") not in (None, [], [[]], {}, "")


def _box_as_mask(annotation: Json, document: _Document) -> Json:
    """A box says that there is an object, but not which pixels are its own."""
    left, top, width, height = annotation.get("bbox") or (0, 0, 0, 0)
    if not width * height:
        return {"segmentation": [[]]}
    if not document.has_masks:
        raise ValueError("it has no polygon or RLE: a box alone is no ground truth for regions")
    right, bottom = left + width, top + height
    return {"segmentation": [[left, top, right, top, right, bottom, left, bottom]]}


def _spans(annotation: Json, canvas: np.ndarray) -> Iterator[Span]:
    """The runs of an annotation's pixels."""
    shape, name = annotation["segmentation"], f"annotation {annotation.get('id')}"
    for rle in [shape] if isinstance(shape, dict) else _polygons_as_rles(shape, canvas):
        if tuple(map(int, rle["size"])) != canvas.shape:
            raise ValueError(f"{name} has size {rle['size']}, but its image has {[*canvas.shape]}")
        packed = rle["counts"]
        counts = _unpacked(packed) if isinstance(packed, str) else [*map(int, packed)]
        if counts and (min(counts) < 0 or sum(counts) != canvas.size):
            raise ValueError(f"the counts of {name} do not cover its image")
        bounds = list(itertools.accumulate(counts))
        yield from zip(bounds[::2], bounds[1::2], strict=False)


def _polygons_as_rles(shape: list[list[float]], canvas: np.ndarray) -> Iterator[Json]:
    is_nested = np.ndim(shape[0]) and np.size(shape[0]) != 2
    for outline in shape if is_nested else [shape]:
        # An outline of under three points has no area, and pycocotools would take it for a box.
        if np.size(outline) >= 6:
            points = _points(outline, canvas)
            (rle,) = coco_mask.frPyObjects([points.ravel().tolist()], *canvas.shape)
            yield {"size": rle["size"], "counts": rle["counts"].decode()}


def _unpacked(text: str) -> list[int]:
    """The counts of a compressed RLE, which pycocotools gives only as a whole image for each.

    A character holds five bits of a signed number, lowest first, and a sixth that says more follow.
    From the fourth on, a number is the difference from the count two before it.
    """
    counts: list[int] = []
    number = shift = 0
    for character in text:
        more, bits = divmod(ord(character) - ord("0"), 32)
        if more not in (0, 1) or shift > 32:
            raise ValueError("the counts of an annotation are not compressed RLE")
        number, shift = number | bits << shift, shift + 5
        if not more:
            number -= (bits >> 4) << shift
            counts.append(number + (counts[-2] if len(counts) > 2 else 0))
            number = shift = 0
    return counts


def _points(coordinates: ArrayLike, canvas: np.ndarray) -> NDArray[np.float64]:
    """Checked (x, y) points."""
    points = np.array(coordinates, float).reshape(-1, 2)
    if not (np.abs(points) <= _FARTHEST_POINT * max(canvas.shape)).all():
        raise ValueError(
            f"a shape has a point that is not a number near the image: {points.tolist()[:4]}"
        )
    if np.abs(points - np.roll(points, 1, axis=0)).max(axis=1).sum() > _LONGEST_OUTLINE:
        raise ValueError(
            f"a shape's outline is longer than the limit of {_LONGEST_OUTLINE:,} pixels"
        )
    return points


def _draw_labelme(data: Json, ignored: Collection[str]) -> NDArray[np.int32]:
    """As in labelme, later shapes cover earlier ones, and a label's shapes in one group are one object."""
    labels = _canvas(data["imageHeight"], data["imageWidth"])
    canvas = Image.fromarray(labels)
    draw = ImageDraw.Draw(canvas)
    numbers: dict[int | tuple[str, int], int] = {}
    for index, shape in enumerate(data["shapes"]):
        kind, points = shape.get("shape_type") or "polygon", _points(shape["points"], labels)
        if kind in _SHAPES_WITHOUT_AREA:
            continue
        key = index if shape.get("group_id") is None else (shape["label"], shape["group_id"])
        if shape.get("label") in ignored:
            number = VOID
        elif shape.get("label") == "_background_":
            number = 0
        else:
            number = numbers.setdefault(key, len(numbers) + 1)
        if kind in ("polygon", "oriented_rectangle") and len(points) > 2:
            draw.polygon(points.ravel().tolist(), number)
        elif kind == "rectangle":
            draw.rectangle([*points.min(axis=0), *points.max(axis=0)], number)
        elif kind == "circle":
            radius = np.linalg.norm(points[1] - points[0])
            draw.ellipse([*(points[0] - radius), *(points[0] + radius)], number)
        elif kind == "mask":
            mask = open_picture(io.BytesIO(base64.b64decode(shape["mask"])))
            if mask.width > canvas.width + 1 or mask.height > canvas.height + 1:
                raise ValueError(f"the mask of shape {index} is larger than its image")
            inside = Image.fromarray(np.asarray(mask) > 0)
            canvas.paste(number, tuple(points[0].astype(int)), inside)
        else:
            raise ValueError(
                f"shape {index} is a {kind} of {len(points)} points, which cannot be filled"
            )
    return np.array(canvas)


def coco_annotations(labels: NDArray[np.integer]) -> list[Json]:
    """Each non-zero label's RLE, area and box, in one pass over the pixels."""
    height, width = labels.shape
    columns = labels.ravel(order="F")
    bounds = np.r_[0, np.flatnonzero(columns[1:] != columns[:-1]) + 1, columns.size]
    run_labels = columns[bounds[:-1]]
    order = np.argsort(run_labels, kind="stable")
    ids, firsts = np.unique(run_labels[order], return_index=True)
    spans = np.split(np.column_stack([bounds[order], bounds[order + 1]]), firsts[1:])
    found = []
    for label, span in zip(ids.tolist(), spans, strict=True):
        if label:
            counts = np.diff(np.concatenate([[0], span.ravel(), [columns.size]]))
            uncompressed = {
                "size": [height, width],
                "counts": counts[: None if counts[-1] else -1].tolist(),
            }
            rle = coco_mask.frPyObjects(uncompressed, height, width)
            found.append(
                {
                    "label": label,
                    "segmentation": {"size": [height, width], "counts": rle["counts"].decode()},
                    "area": int(counts[1::2].sum()),
                    "bbox": coco_mask.toBbox(rle).astype(int).tolist(),
                    "iscrowd": 0,
                }
            )
    return found
