"""Units of length, as files spell them."""

from collections.abc import Sequence

import numpy as np

#: Lengths in metres, and their other spellings in ImageJ, OME and OME-Zarr.
_METRES = {"A": 1e-10, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "inch": 0.0254}
_SPELLINGS = {
    "A": "\N{LATIN SMALL LETTER A WITH RING ABOVE} \\u00c5 angstrom",
    "nm": "nanometer",
    "um": "\N{MICRO SIGN}m \N{GREEK SMALL LETTER MU}m \\u00b5m micron microns micrometer",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
    "inch": "in inches",
    "": "pixel pixels unknown none",
}
_UNITS = {name: unit for unit, names in _SPELLINGS.items() for name in names.split()}


def voxel_size(
    sizes: Sequence[float | None], units: Sequence[str | None]
) -> tuple[tuple[float, ...] | None, str | None]:
    """A description's `spacing` and `unit`, from what a file states for each spatial axis."""
    steps = np.array(sizes, float)
    names = [_UNITS.get(str(unit).lower(), str(unit)) for unit in units]
    if len(set(names)) > 1:
        steps *= np.array([_METRES.get(name, np.nan) for name in names]) / _METRES.get(names[-1], 1)
    if not (np.isfinite(steps) & (steps > 0)).all() or ((steps == 1).all() and not names[-1]):
        return None, None
    return tuple(float(f"{step:.12g}") for step in steps), names[-1] or None
