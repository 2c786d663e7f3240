"""Running the contenders over a data set."""

import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import wavecut
from wavecut.batch.pairing import Pairs, Source
from wavecut.batch.photos import Photo, find_photos
from wavecut.batch.results import preview
from wavecut.comparison.contenders import Contender
from wavecut.comparison.scores import THRESHOLDS, Result, Scored, means, score, shape_of

_EXAMPLES = 3
_EXAMPLE_SIZE = 700


class Trial(NamedTuple):
    """One contender over the whole set."""

    contender: Contender
    images: list[Scored]
    examples: list[tuple[str, np.ndarray]]

    def rows(self) -> list[dict[str, Any]]:
        """The mean scores at each scale, and the median time."""
        rows = []
        for index, (scale, row) in enumerate(
            zip(self.contender.scales, means(self.images), strict=True)
        ):
            if "ms" in row:
                row["ms"] = statistics.median(image.scales[index]["ms"] for image in self.images)
            rows.append({"method": self.contender.name, "scale": scale, **row})
        return rows


def find_data_set(root: Path, split: str | None, limit: int | None) -> dict[Photo, Source]:
    """Each photo and its truth, in BSDS500 as published or in `images/` beside `masks/`."""
    for data in (root, root / "data", root / "BSDS500/data", root / "BSR/BSDS500/data"):
        truths = next(
            (data / name for name in ("groundTruth", "masks") if (data / name).is_dir()), None
        )
        if truths and (data / "images").is_dir():
            break
    else:
        raise ValueError(f"{root} must hold images/ beside either groundTruth/ (BSDS500) or masks/")
    if split is None and truths.name == "groundTruth":
        split = next((name for name in ("test", "val") if (data / "images" / name).is_dir()), None)
    photos = find_photos([data / "images" / (split or "")])
    pairs = Pairs([photo.title for photo in photos], truths / (split or ""))
    return {photo: pairs[photo.title] for photo in photos[:limit]}


def run_trials(
    data_set: dict[Photo, Source],
    contenders: Sequence[Contender],
    boundaries: bool,
    advance: Callable[[], None],
) -> list[Trial]:
    """Contenders take turns on each photo, so that drift in the machine's speed falls on all alike."""
    trials = [Trial(contender, [], []) for contender in contenders]
    for index, (photo, source) in enumerate(data_set.items()):
        image = wavecut.read_image(photo.path)
        truths = source.read(image.shape[:2])
        for contender, images, examples in trials:
            try:
                if index == 0:
                    contender.run(photo, image)  # The first call loads or compiles code.
                result, times = contender.run(photo, image)
                if shape_of(result) != image.shape[:2]:
                    raise ValueError(
                        f"its labels have shape {shape_of(result)}, not {image.shape[:2]}"
                    )
                scored = score(
                    photo.title, result, truths, boundaries and contender.kind == "regions"
                )
                if len(scored.scales) != len(contender.scales):
                    raise ValueError(
                        f"it has {len(scored.scales)} scales, not {len(contender.scales)}"
                    )
            except ValueError as error:
                raise ValueError(f"{contender.name} on {photo.path}: {error}") from error
            for scores, milliseconds in zip(scored.scales, times, strict=False):
                scores["ms"] = milliseconds
            if not isinstance(result, wavecut.Hierarchy):
                for scores, labels in zip(scored.scales, result, strict=True):
                    scores["explained"] = wavecut.metrics.explained_variation(labels, image)
            images.append(scored)
            if index < _EXAMPLES:
                examples.append((photo.title, preview(image, _middle(result), _EXAMPLE_SIZE)))
        advance()
    return trials


def _middle(result: Result) -> np.ndarray:
    if isinstance(result, wavecut.Hierarchy):
        return result.cut(threshold=float(np.median(THRESHOLDS)))
    return result[len(result) // 2]
