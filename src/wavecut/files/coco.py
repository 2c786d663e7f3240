"""Regions as COCO annotations."""

from typing import Any

import numpy as np
from pycocotools import mask as coco_mask


def annotations(labels: np.ndarray) -> list[dict[str, Any]]:
    """Each non-zero label's RLE, area and box, in one pass over the pixels."""
    height, width = labels.shape
    columns = labels.ravel(order="F")
    bounds = np.r_[0, np.flatnonzero(columns[1:] != columns[:-1]) + 1, columns.size]
    owners = columns[bounds[:-1]]
    order = np.argsort(owners, kind="stable")
    ids, firsts = np.unique(owners[order], return_index=True)
    spans = np.split(np.column_stack([bounds[order], bounds[order + 1]]), firsts[1:])
    found = []
    for label, span in zip(ids.tolist(), spans, strict=True):
        if label:
            counts = np.diff(np.concatenate([[0], span.ravel(), [columns.size]]))
            plain = {
                "size": [height, width],
                "counts": counts[: None if counts[-1] else -1].tolist(),
            }
            rle = coco_mask.frPyObjects(plain, height, width)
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
