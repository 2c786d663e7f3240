"""A photo's labels, names and mark, and the patches that change them.

A patch says what things become, and never how. So the tools are the page's alone, and applying
one twice does no harm.
"""

import hashlib
import json
import math
from typing import NamedTuple, NotRequired, Self, TypedDict

import numpy as np

from wavecut.app.batch import corrections
from wavecut.app.batch.settings import Result

_LONGEST_NAME = 200
#: In a patch, the label of a pixel that stays as it is.
_UNCHANGED = -1


class Encoded(TypedDict):
    """Labels as runs in row order."""

    values: list[int]
    lengths: list[int]


class Patch(TypedDict):
    labels: NotRequired[Encoded]
    names: NotRequired[dict[str, str]]  #: by label; "" takes a name away
    checked: NotRequired[bool]


def encode(labels: np.ndarray) -> Encoded:
    values, lengths = corrections.to_runs(labels)
    return Encoded(values=values.tolist(), lengths=lengths.tolist())


def check_patch(patch: object, shape: tuple[int, ...]) -> None:
    if not isinstance(patch, dict) or not isinstance(patch.get("checked", True), bool):
        raise ValueError("a patch may have labels, names, and checked as true or false")
    names = patch.get("names", {})
    if not isinstance(names, dict) or not all(
        label.isdecimal() and isinstance(name, str) and len(name) <= _LONGEST_NAME
        for label, name in names.items()
    ):
        raise ValueError(f"names must be texts of at most {_LONGEST_NAME} characters, by label")
    if "labels" in patch and not _fits(patch["labels"], shape):
        raise ValueError(f"labels must be runs of whole numbers that fill the shape {shape}")


def _fits(runs: object, shape: tuple[int, ...]) -> bool:
    if not isinstance(runs, dict):
        return False
    values, lengths = np.asarray(runs.get("values")), np.asarray(runs.get("lengths"))
    return bool(
        values.dtype.kind == lengths.dtype.kind == "i"
        and values.shape == lengths.shape == (values.size,)
        and _UNCHANGED <= values.min() <= values.max() <= corrections.highest_label(shape)
        and lengths.min() > 0
        and lengths.sum(dtype=float) == math.prod(shape)
    )


class State(NamedTuple):
    labels: np.ndarray  #: int32; the numbers may have gaps
    names: dict[int, str]  #: only of items that exist and have one
    checked: bool

    @classmethod
    def of(cls, result: Result, checked: bool) -> Self:
        labels = np.asarray(result.labels, np.int32)
        names = zip(items_of(labels), result.names or (), strict=False)
        return cls(labels, {label: name for label, name in names if name}, checked)

    def after(self, patches: list[Patch]) -> "State":
        labels, names, checked = self.labels.copy(), dict(self.names), self.checked
        for patch in patches:
            if runs := patch.get("labels"):
                painted = np.array(runs["values"], np.int32).repeat(runs["lengths"])
                np.copyto(labels.ravel(), painted, where=painted != _UNCHANGED)
            names |= {int(label): name for label, name in patch.get("names", {}).items()}
            checked = patch.get("checked", checked)
        kept = {label: names[label] for label in items_of(labels) if names.get(label)}
        return State(labels, kept, checked)

    def digest(self) -> str:
        values, lengths = corrections.to_runs(self.labels)
        rest = json.dumps([self.names, self.checked]).encode()
        return hashlib.sha256(values.tobytes() + lengths.tobytes() + rest).hexdigest()

    def for_page(self) -> dict[str, object]:
        return {"labels": encode(self.labels), "names": self.names, "checked": self.checked}


def items_of(labels: np.ndarray) -> list[int]:
    return corrections.items_in(corrections.to_runs(labels)[0])
