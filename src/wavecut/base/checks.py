"""Checks of single arguments, with messages that name the argument."""

import math
import numbers
import os
from typing import Any


def whole_number(name: str, value: Any, least: int, most: float = math.inf, why: str = "") -> int:
    """`value` as an int in `least..most`; `why` says what sets that range."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1 != 0:
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = int(float(value))
    if not least <= number <= most:
        span = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be {span}{why}, not {number}")
    return number


def real_number(name: str, value: Any, least: float, most: float) -> float:
    """`value` as a float in `least..most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not least <= float(value) <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value}")
    return float(value)


def one_of(name: str, value: Any, choices: tuple[str, ...]) -> Any:
    """`value`, if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def available_cores() -> int:
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(threads: int | None) -> int:
    """The caller's limit on threads, or else every core."""
    return available_cores() if threads is None else whole_number("threads", threads, 1)
