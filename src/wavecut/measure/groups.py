"""The groups of columns, and the totals that each is computed from.

`--help` imports this module, and must not wait for NumPy.
"""

from collections.abc import Iterable

from wavecut.core.checks import one_of

#: Those that a caller may ask for.
GROUPS = ("shape", "intensity", "quantiles", "texture", "context")
DEFAULT_GROUPS = ("intensity", "shape")
#: The parts of "shape" and "intensity" that `regions.csv` always has.
BASIC_GROUPS = ("position", "means")

_PARTS = {"shape": ["position"], "intensity": ["means"], "context": ["means"]}
_TOTALS = {
    "position": ["position"],
    "means": ["sums"],
    "shape": ["outline"],
    "intensity": ["values"],
    "quantiles": ["quantiles"],
    "texture": ["differences", "sums"],
    "context": ["borders"],
}


def as_groups(groups: str | Iterable[str]) -> list[str]:
    """A caller's groups, checked, once each, and in the order of their columns."""
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        groups = [groups]
    asked = [one_of("a group of columns", group, GROUPS) for group in groups]
    return [group for group in GROUPS if group in asked]


def with_parts(groups: Iterable[str]) -> set[str]:
    return {each for group in groups for each in (group, *_PARTS.get(group, ()))}


def totals_for(groups: Iterable[str]) -> set[str]:
    """The keys of `Totals` that these groups need."""
    return {key for group in with_parts(groups) for key in _TOTALS[group]}


def adds_up(groups: Iterable[str]) -> bool:
    """Whether these groups can be measured by tiles."""
    return "quantiles" not in groups


def check_adds_up(groups: Iterable[str]) -> None:
    if not adds_up(groups):
        raise ValueError(
            "quantiles do not add up across tiles, since they need all of a region's values at "
            "once: leave that group out, or measure a part of the image that fits in memory"
        )
