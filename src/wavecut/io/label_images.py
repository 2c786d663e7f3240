"""The labels that an image stands for: its values, its palette's indices, or its colours."""

import functools
import logging
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from wavecut.core.borders import contours
from wavecut.core.labels import as_labels
from wavecut.core.pillow import orientation_of, upright
from wavecut.core.runs import split_into_runs
from wavecut.io.formats import is_photo
from wavecut.io.images import read_image, read_stored
from wavecut.io.photos import decoded_directly, open_picture

_LOSSY_FORMATS = ("JPEG", "MPO", "HEIF", "AVIF")
#: No colour-coded file has this many colours that change from pixel to pixel, and no legend of a
#: map has this many classes that occur only as specks.
_MOST_SCATTERED = 64

#: PASCAL VOC marks its void with this value and this colour, and many data sets follow it.
_VOID, _VOID_COLOR = 255, (224, 224, 192)
#: Class numbers are all under the first of these, or else under the second with two of them closer
#: than the third. Greys that were spread out to be seen, such as 0, 128 and 255, are neither.
_FEW_CLASSES, _MANY_CLASSES, _CLOSE_CLASSES = 50, 200, 10
#: Matplotlib's default colour for the lowest value.
_VIRIDIS_ZERO = (68, 1, 84)

# Set by hand, to tell smoothed and once compressed masks from maps of land cover.
#: A value is made of specks if it has this many pieces, of fewer pixels than this on average.
_SPECKS = 4
#: A step under this share of the values' range is faint, as ringing is.
_FAINT_STEP = 0.2
#: Of the pixels of such values, smoothing leaves at least this share on a slope or in faint ringing.
_SMOOTH_SHARE = 0.7


class LabelImage(NamedTuple):
    labels: np.ndarray  #: masked where the file declares nodata
    colors: np.ndarray | None = None  #: each label's red, green and blue, in 0..255
    may_hide_void: bool = True  #: whether a lone 255 could be the void

    def labels_of_color(self, color: str) -> list[int]:
        if self.colors is None or not re.fullmatch("#[0-9a-fA-F]{6}", color):
            wanted = "numbers" if self.colors is None else 'numbers or colours such as "#ff8000"'
            raise ValueError(f"its labels are ignored by {wanted}, not by {color!r}")
        return np.flatnonzero((self.colors == ImageColor.getrgb(color)).all(axis=1)).tolist()

    def guessed_void(self, labels: np.ndarray) -> int | None:
        """The label that is the void by custom, among the checked `labels` that are not masked."""
        if self.colors is not None:
            for label in self.labels_of_color("#{:02x}{:02x}{:02x}".format(*_VOID_COLOR)):
                # Every colour of VOC's palette is made of multiples of 32.
                is_voc = label == _VOID if self.may_hide_void else not (self.colors % 32).any()
                if is_voc and (labels == label).any():
                    _say("PASCAL VOC's void is left out of the ground truth")
                    return label
        if self.may_hide_void and _has_lone_255(np.ma.filled(labels, 0)):
            _say("a lone 255 above small class numbers is the void, and is left out")
            return _VOID
        return None


@functools.cache
def _say(message: str) -> None:
    """Once, since a data set has thousands of such files."""
    logging.getLogger("wavecut").warning(message)


def _has_lone_255(labels: np.ndarray) -> bool:
    if labels.max() != _VOID:
        return False
    others = np.flatnonzero(np.bincount(split_into_runs(np.atleast_2d(labels))[-1])[:_VOID])
    highest, closest = others.max(initial=0), np.diff(others).min(initial=_VOID)
    return 0 < highest < (_MANY_CLASSES if closest < _CLOSE_CLASSES else _FEW_CLASSES)


def read_label_image(path: Path) -> LabelImage:
    """Of any image, raster or volume that `read_image` reads."""
    if is_photo(path):
        found, is_drawn = _read_picture(path), True
    else:
        found, is_drawn = _read_raster(path)
    if is_drawn:
        _refuse_blends(found.labels)
    return found


def _read_raster(path: Path) -> tuple[LabelImage, bool]:
    """And whether it could be an image editor's work, which a map or a volume is not."""
    stored = read_stored(path)
    if stored.lossy:
        raise ValueError("its JPEG compression changes labels: export it again without loss")
    values = np.ma.getdata(stored.values)
    hidden = np.asarray(np.ma.getmaskarray(stored.values).all(axis=-1))
    is_drawn = values.ndim == 3 and stored.description.georeference is None
    is_nodata = hidden.any() and not (is_drawn and stored.transparent)
    if stored.palette is None:
        found = _from_bands(values, None if is_nodata else hidden)
    elif is_drawn and not is_nodata:
        found = _from_palette(values[..., 0], stored.palette)
    else:
        found = LabelImage(values[..., 0], stored.palette[:, :3])
    labels = np.ma.MaskedArray(found.labels, hidden) if is_nodata else found.labels
    return found._replace(labels=labels), is_drawn and values.dtype.kind == "u"


def _read_picture(path: Path) -> LabelImage:
    with path.open("rb") as file:
        picture = open_picture(file)
        if picture.format in _LOSSY_FORMATS:
            raise ValueError(
                f"it is a {picture.format}, whose compression changes labels: save it as PNG"
            )
        if picture.mode in ("1", "L", "I", "I;16", "F"):
            if (values := decoded_directly(file, picture)) is not None:
                return LabelImage(values)
            found = LabelImage(np.asarray(picture))
        elif picture.mode == "P":
            found = _from_palette(np.asarray(picture), _palette_of(picture))
        elif ";16" in str(picture.tile):
            return _from_bands(np.atleast_3d(np.ma.filled(read_image(path), 0)))
        else:
            values = np.asarray(picture.convert("RGBA"))
            found = _from_bands(values[..., :3], hidden=values[..., 3] == 0)
        return found._replace(labels=upright(found.labels, orientation_of(picture)))


def _palette_of(picture: Image.Image) -> np.ndarray:
    """As RGBA, in whichever way the file stores its transparency."""
    swatches = picture.resize((256, 1))
    swatches.putdata(range(256))
    return np.asarray(swatches.convert("RGBA"))[0]


def _from_palette(indices: np.ndarray, palette: np.ndarray) -> LabelImage:
    """The indices, unless an editor has put the background at another index than 0."""
    indices = indices.view(np.uint8).clip(max=1) if indices.dtype == bool else indices
    used = np.unique(split_into_runs(indices)[-1])
    colors, is_hidden = palette[:, :3], palette[:, 3] == 0
    backgrounds = used[(is_hidden | ~colors.any(axis=1))[used]].tolist()
    if backgrounds[:1] in ([], [0]) or (backgrounds == [_VOID] and _has_lone_255(used)):
        return LabelImage(indices, colors)
    return _from_bands(colors[indices], is_hidden[indices])


def _from_bands(values: np.ndarray, hidden: np.ndarray | None = None) -> LabelImage:
    """A label for each colour, or the values themselves if all are grey. What is `hidden` is 0."""
    hidden = hidden if hidden is not None and hidden.any() else None
    values = values[..., :3] if values.shape[-1] >= 3 else values[..., :1]
    if hidden is None and (values.shape[-1] == 1 or (values == values[..., :1]).all()):
        return LabelImage(values[..., 0])
    if values.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"its bands of {values.dtype} are neither labels nor colours")
    bits = 8 * values.itemsize
    shifts = np.array([2 * bits, bits, 0])
    codes = (values.astype(np.int64) << shifts).sum(axis=-1)
    hidden = _background(codes, shifts) if hidden is None else hidden
    runs, ids = as_labels(np.where(hidden, 0, codes + 1))
    if runs.highest > _MOST_SCATTERED and 2 * len(runs.labels) > runs.sizes()[1:].sum():
        raise ValueError(
            f"its {runs.highest:,} colours change from pixel to pixel: it is a photo, not labels"
        )
    by_label = np.r_[codes.flat[hidden.argmax()], ids - 1]
    high_bytes = (by_label[:, None] >> (shifts + bits - 8)) & 0xFF
    return LabelImage(runs.paint(), high_bytes, may_hide_void=False)


def _background(codes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The commonest of the usual backgrounds; or of two other colours, the one around the frame."""
    white = (((1 << shifts[1]) - 1) << shifts).sum()
    usual = 0, white, (_VIRIDIS_ZERO << shifts).sum()
    background = max((codes == each for each in usual), key=np.count_nonzero)
    one, other = codes == codes.min(), codes == codes.max()
    if background.any() or one.all() or not (one | other).all():
        return background
    _say("of a mask's two colours, the one that holds more of the image's frame is the background")
    frame = np.ones(codes.shape, bool)
    frame[..., 1:-1, 1:-1] = False
    return one if one[frame].mean() >= 0.5 else other


def _refuse_blends(labels: np.ndarray) -> None:
    """Smoothing leaves in-between values, scattered along borders and with no inside of their own."""
    runs, ids = as_labels(labels, name="it")
    sizes = runs.sizes()
    least = max(3, len(sizes) / 4)

    def are_specks(pieces: np.ndarray) -> np.ndarray:
        counts = np.bincount(pieces, minlength=len(sizes))
        return (counts >= _SPECKS) & (sizes < _SPECKS * counts)

    # A piece has at least one run, so runs rule most files out before any piece is found.
    if are_specks(runs.labels).sum() < least:
        return
    is_blend = are_specks(runs.labels[np.unique(runs.pieces().labels, return_index=True)[1]])
    if is_blend.sum() < least:
        return
    numbers = runs.paint()
    is_blend &= 20 * np.bincount(numbers[~contours(numbers)], minlength=len(sizes)) <= sizes
    if (count := is_blend.sum()) < least:
        return
    share = _smooth_share(np.r_[0.0, ids][numbers], is_blend[numbers])
    if count > _MOST_SCATTERED or share >= _SMOOTH_SHARE:
        raise ValueError(
            f"{count} of its {len(sizes)} values are only scattered specks, so it was smoothed, "
            "resized or once a JPEG: export it again without loss"
        )


def _smooth_share(values: np.ndarray, chosen: np.ndarray) -> float:
    """Of the `chosen` pixels, those that lie between their neighbours or differ faintly from all."""
    padded, (y, x) = np.pad(values, 1, "edge"), np.nonzero(chosen)
    around = padded[y, x + 1], padded[y + 2, x + 1], padded[y + 1, x], padded[y + 1, x + 2]
    up, down, left, right = steps = np.array(around) - values[y, x]
    is_faint = np.abs(steps).max(axis=0) <= _FAINT_STEP * np.ptp(values)
    return float(np.mean(is_faint | (up * down < 0) | (left * right < 0)))
