"""One photo as the page edits it: cut into atoms, each wholly in one superpixel and one item."""

import base64
import io

import numpy as np
from PIL import Image

import wavecut
from wavecut.core.runs import runs_of, split_into_runs

_SUPERPIXELS = 1200
_LEAST_MEAN_SIZE = 16
#: The page shows every so many pixels, to keep its longer side within this.
_LONGEST = 1400
_LONGEST_NAME = 200


class Editor:
    """Edits move whole atoms, so they snap to superpixels and leave every other pixel as it was."""

    def __init__(self, image: np.ndarray, labels: np.ndarray, names: list[str]) -> None:
        self.image, self._names = image, names
        valid = runs_of(~np.atleast_3d(np.ma.getmaskarray(image))[..., 0], 1).pieces()
        count = max(min(_SUPERPIXELS, valid.sizes()[1:].sum() // _LEAST_MEAN_SIZE), valid.highest)
        self._tree = wavecut.hierarchy(image, n_segments=count, channel_axis=image.ndim - 1)
        items = np.int64(labels.max() + 1)
        bounds, _, keys = split_into_runs(self._tree.labels * items + labels)
        keys, atoms = np.unique(keys, return_inverse=True)
        self._leaves, self._owners = np.divmod(keys, items)
        self._atoms = atoms.astype(np.int32).repeat(np.diff(bounds)).reshape(labels.shape)

    def for_page(self) -> dict[str, object]:
        """The photo and its atoms at the size shown, each atom's superpixel and item, and the hierarchy."""
        step = -(-max(self._atoms.shape) // _LONGEST)
        shown = self._atoms[::step, ::step]
        bounds, _, atoms = split_into_runs(shown)
        rgb = wavecut.overlay(
            self.image, np.zeros_like(self._atoms), channel_axis=self.image.ndim - 1
        )
        Image.fromarray(rgb).reduce(step).save(jpeg := io.BytesIO(), "JPEG", quality=90)
        return {
            "photo": f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}",
            "shape": shown.shape,
            "runAtoms": atoms.tolist(),
            "runEnds": bounds[1:].tolist(),
            "leaves": self._leaves.tolist(),
            "owners": self._owners.tolist(),
            "names": {number: name for number, name in enumerate(self._names, 1) if name},
            "merges": self._tree.merges.tolist(),
            "levels": self._tree.levels.tolist(),
        }

    def original(self) -> np.ndarray:
        """The labels that it was opened with."""
        return self._owners.astype(np.int32)[self._atoms]

    def correction(self, owners: object, names: object) -> tuple[np.ndarray, list[str]]:
        """From an item number for each atom, and names by item number. Gaps in the numbers close."""
        numbers = np.asarray(owners)
        if numbers.shape != self._owners.shape or numbers.dtype.kind != "i" or numbers.min() < 0:
            raise ValueError(f"owners must be {len(self._owners)} whole numbers, none negative")
        if not isinstance(names, dict) or not all(
            isinstance(name, str) and len(name) <= _LONGEST_NAME for name in names.values()
        ):
            raise ValueError(f"names must be texts of at most {_LONGEST_NAME} characters")
        items = np.unique(numbers[numbers > 0])
        labels = items.searchsorted(numbers, side="right").astype(np.int32)[self._atoms]
        return labels, [names.get(str(item), "").strip() for item in items]
