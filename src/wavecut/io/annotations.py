"""Regions that are stored as shapes: reading COCO and labelme JSON, and writing COCO's RLE."""

import base64
import functools
import io
import json
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from wavecut.core.checks import check_size

#: A parsed JSON object, whose members are checked where they are used.
Json = dict[str, Any]

_SHAPES_WITHOUT_AREA = ("point", "points", "line", "linestrip")
#: A point may overhang the image, but one this many image sides away is a fault in the file.
_FARTHEST_POINT = 10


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


def read_shapes(path: Path, image: str | None) -> NDArray[np.int32]:
    """A label for each object, and 0 for the rest."""
    document = _document(path)
    if not document.is_coco:
        return _draw_labelme(document.data)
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
    entry = document.images[names[0]]
    return _draw_coco(entry, document.annotations[str(entry["id"])])


def _canvas(height: float | str, width: float | str) -> NDArray[np.int32]:
    check_size((int(height), int(width)))
    return np.zeros((int(height), int(width)), np.int32)


def _draw_coco(image: Json, annotations: list[Json]) -> NDArray[np.int32]:
    """COCO gives overlaps no order, so the smaller object shows."""
    labels = _canvas(image["height"], image["width"])
    rles = filter(None, (_rle_of(annotation, labels) for annotation in annotations))
    for number, rle in sorted(enumerate(rles, 1), key=lambda each: -int(coco_mask.area(each[1]))):
        left, top, width, height = coco_mask.toBbox(rle).astype(int)
        box = np.s_[top : top + height, left : left + width]
        pixels = coco_mask.decode(rle)
        if len(coco_mask.encode(pixels)["counts"]) > len(rle["counts"]):
            raise ValueError(f"the counts of its object {number} do not cover its image")
        labels[box][pixels[box] > 0] = number
    return labels


def _rle_of(annotation: Json, canvas: np.ndarray) -> Json | None:
    """An annotation's mask as compressed RLE, or None if its outlines have no area."""
    shape, name = annotation.get("segmentation"), f"annotation {annotation.get('id')}"
    if isinstance(shape, dict):
        if tuple(shape["size"]) != canvas.shape:
            raise ValueError(
                f"{name} has size {shape['size']}, but its image has {list(canvas.shape)}"
            )
        if isinstance(shape["counts"], str):
            return shape
        if sum(shape["counts"]) != canvas.size:
            raise ValueError(f"the counts of {name} do not cover its image")
        return coco_mask.frPyObjects(shape, *canvas.shape)
    if not shape:
        raise ValueError(
            f"{name} has no polygon or RLE: a box alone is no ground truth for regions"
        )
    outlines = shape if np.ndim(shape[0]) and np.size(shape[0]) > 2 else [shape]
    # An outline of under three points has no area, and pycocotools would take it for a box.
    polygons = [_points(each, canvas).ravel().tolist() for each in outlines if np.size(each) >= 6]
    return coco_mask.merge(coco_mask.frPyObjects(polygons, *canvas.shape)) if polygons else None


def _points(coordinates: ArrayLike, canvas: np.ndarray) -> NDArray[np.float64]:
    """Checked (x, y) points."""
    points = np.array(coordinates, float).reshape(-1, 2)
    if not (np.abs(points) <= _FARTHEST_POINT * max(canvas.shape)).all():
        raise ValueError(
            f"a shape has a point that is not a number near the image: {points.tolist()[:4]}"
        )
    return points


def _draw_labelme(data: Json) -> NDArray[np.int32]:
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
        number = (
            0 if shape.get("label") == "_background_" else numbers.setdefault(key, len(numbers) + 1)
        )
        if kind in ("polygon", "oriented_rectangle") and len(points) > 2:
            draw.polygon(points.ravel().tolist(), number)
        elif kind == "rectangle":
            draw.rectangle([*points.min(axis=0), *points.max(axis=0)], number)
        elif kind == "circle":
            radius = np.linalg.norm(points[1] - points[0])
            draw.ellipse([*(points[0] - radius), *(points[0] + radius)], number)
        elif kind == "mask":
            mask = Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"])
            canvas.paste(
                number, tuple(points[0].astype(int)), Image.fromarray(np.asarray(mask) > 0)
            )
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
