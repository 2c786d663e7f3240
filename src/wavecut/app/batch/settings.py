"""The settings of each method. A field is the library's keyword, and its key in the manifest."""

from __future__ import annotations

import abc
import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import wavecut

if TYPE_CHECKING:  # `--help` imports this module, and must not wait for NumPy.
    import numpy as np
    from numpy.typing import ArrayLike

#: The keywords of a library call.
Keywords = dict[str, Any]


class Result(NamedTuple):
    """What a method, or a reviewer, makes of a photo."""

    labels: np.ndarray | wavecut.TiledLabels
    confidence: list[float] | None = None
    names: list[str] | None = None
    name_confidence: list[float] | None = None  #: only if the names are a model's
    missed: float | None = None  #: the chance that a food has no item
    times: np.ndarray | None = None
    hierarchy: wavecut.Hierarchy | None = None  #: only if its graph is to be drawn
    unchecked: bool = False  #: whether it is a correction that its reviewer has not finished


@dataclass(frozen=True)
class Files:
    """A setting that is an array, which each photo has in a file of this folder."""

    files: str


@dataclass(frozen=True, kw_only=True)
class Settings(abc.ABC):
    """A field that was not given is left to the library's default."""

    function: ClassVar[str]
    mask: Files | None = None
    color: bool | None = None
    value_range: list[float] | list[list[float]] | None = None
    channel_axis: int | Literal["auto"] | None = "auto"
    spacing: list[float] | None = None
    stack: bool | None = None
    series: int | None = None
    time: int | None = None
    columns: list[str] | None = None  #: the groups that `regions.csv` has besides its own columns

    def given(self) -> Keywords:
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def for_manifest(self) -> Keywords:
        values = dataclasses.asdict(self)
        return {"function": self.function} | {name: values[name] for name in self.given()}

    def selection(self) -> Keywords:
        """The keywords for reading a file."""
        return {"channel_axis": self.channel_axis, "series": self.series, "time": self.time}

    def keywords(self) -> Keywords:
        """Those for the method."""
        others = {*self.selection(), "stack", "columns"}
        return {name: value for name, value in self.given().items() if name not in others}

    def files(self) -> dict[str, Path]:
        """The keywords that are `Files`, in the order that they have in a photo's digest."""
        given = ((name, vars(self).get(name)) for name in ("texture", "labels", "mask", "edges"))
        return {name: Path(value.files) for name, value in given if isinstance(value, Files)}

    @abc.abstractmethod
    def apply(self, image: ArrayLike, keywords: Keywords, threads: int) -> Result:
        """Run the method. The `keywords` are those given, with the photo's arrays for `Files`."""


@dataclass(frozen=True, kw_only=True)
class Multiscale(Settings):
    function = "superpixels"
    n_segments: int | None = None
    size: float | None = None
    compactness: float | None = None
    texture: float | Literal["auto"] | None = None
    edges: bool | Files | None = None
    device: str | None = None

    def apply(self, image: ArrayLike, keywords: Keywords, threads: int) -> Result:
        return Result(wavecut.superpixels(image, **keywords, threads=threads))


@dataclass(frozen=True, kw_only=True)
class Slic(Settings):
    function = "slic"
    n_segments: int | None = None
    compactness: float | None = None

    def apply(self, image: ArrayLike, keywords: Keywords, threads: int) -> Result:
        return Result(wavecut.slic(image, **keywords, threads=threads))


@dataclass(frozen=True, kw_only=True)
class Fms(Settings):
    function = "fms"
    n_segments: int | None = None
    texture: Literal["textons", "gabor"] | Files | None = None
    color_weight: float | None = None
    texture_weight: float | None = None
    velocity: Literal["fms", "ergc"] | None = None
    seeding: Literal["entropy", "grid"] | None = None
    centers: Literal["running", "fixed"] | None = None
    refine: bool | None = None
    return_times: bool | None = None

    def apply(self, image: ArrayLike, keywords: Keywords, threads: int) -> Result:
        found = wavecut.fms(image, **keywords)
        return Result(found[0], times=found[1]) if self.return_times else Result(found)


@dataclass(frozen=True, kw_only=True)
class Segment(Settings):
    function = "segment"
    method: str | None = None
    n_regions: int | None = None
    threshold: float | None = None
    size: float | None = None
    min_size: int | None = None
    n_segments: int | None = None
    labels: Files | None = None
    sncut: dict[str, float] | None = None
    device: str | None = None
    graph: bool | None = None

    def apply(self, image: ArrayLike, keywords: Keywords, threads: int) -> Result:
        if self.sncut:
            keywords["method"] = wavecut.SNcut(**keywords.pop("sncut"))
        if not keywords.pop("graph", False):
            return Result(wavecut.segment(image, **keywords, threads=threads))
        cut = {name: keywords.pop(name, None) for name in ("threshold", "min_size")}
        tree = wavecut.hierarchy(image, **keywords, threads=threads)
        return Result(tree.cut(self.n_regions, size=self.size, **cut), hierarchy=tree)


@dataclass(frozen=True, kw_only=True)
class Foods(Settings):
    function = "foods"
    model: str | None = None
    model_sha256: str | None = None
    device: str | None = None
    crops: bool | None = None

    def apply(self, image: ArrayLike, keywords: Keywords, threads: int) -> Result:
        mask = keywords.get("mask")
        meal = wavecut.foods(
            image, model=self.model, mask=mask, device=self.device, threads=threads
        )
        confidence, name_confidence = meal.confidence.tolist(), meal.name_confidence.tolist()
        return Result(meal.labels, confidence, meal.names, name_confidence, meal.missed)


def from_manifest(stored: Keywords) -> Settings:
    """The inverse of `Settings.for_manifest`."""
    kinds = {kind.function: kind for kind in Settings.__subclasses__()}
    values: Keywords = {
        name: Files(**value) if isinstance(value, dict) and "files" in value else value
        for name, value in stored.items()
    }
    return kinds[values.pop("function")](**values)
