"""The majority filter that SNcut applies to its superpixels (section 2.1)."""

import numpy as np

from wavecut.base.jit import at, formula, kernel
from wavecut.base.threads import share


def majority_filter(labels: np.ndarray, radius: int, threads: int) -> np.ndarray:
    """The commonest label in the disk around each pixel. 0 neither votes nor changes.

    In a tie a pixel keeps its own label if it can, and otherwise takes the lowest.
    """
    padded = np.pad(labels, [(radius, radius), (2 * radius + 1, radius)])
    reaches = np.sqrt(radius**2 - np.arange(-radius, radius + 1) ** 2).astype(np.int64)
    filtered, count = np.empty_like(labels), int(labels.max())

    def work(rows: slice) -> None:
        tallies, changes = (
            np.zeros((2, count + 1), np.int32),
            np.empty(labels.shape[1] + radius, bool),
        )
        _slide(padded[rows.start :], reaches, tallies, changes, filtered[rows])

    share(work, len(labels), labels.shape[1], threads)
    return filtered


@formula
def _elect(votes: np.ndarray, listed: np.ndarray, count: int) -> tuple[int, int]:
    """The winner, and how many labels stay listed. A listed label has one vote too many."""
    winner, most, kept = 0, 1, 0
    for index in range(count):
        label = listed[index]
        if votes[at(label)] == 1:
            votes[at(label)] = 0
            continue
        listed[at(kept)], kept = label, kept + 1
        if label and (votes[at(label)], -label) > (most, -winner):
            winner, most = label, votes[at(label)]
    return winner, kept


@kernel
def _slide(
    padded: np.ndarray,
    reaches: np.ndarray,
    tallies: np.ndarray,
    changes: np.ndarray,
    out: np.ndarray,
) -> None:
    """The disk slides in from the left margin. Most steps change no vote, and are skipped."""
    radius, votes, listed = len(reaches) // 2, tallies[0], tallies[1]
    for y in range(len(out)):
        changes[:] = False
        for line, reach in enumerate(reaches):
            entering, leaving = (
                padded[y + line, radius + 1 + reach :],
                padded[y + line, radius - reach :],
            )
            for step in range(changes.size):
                changes[step] |= entering[step] != leaving[step]
        votes[0], listed[0], count, winner = 1 << 30, 0, 1, 0
        for step in range(changes.size):
            if changes[step]:
                for line, reach in enumerate(reaches):
                    new = padded[at(y + line), at(step + radius + 1 + reach)]
                    old = padded[at(y + line), at(step + radius - reach)]
                    if new != old:
                        if votes[at(new)] == 0:
                            votes[at(new)], listed[at(count)], count = 1, new, count + 1
                        votes[at(new)] += 1
                        votes[at(old)] -= 1
                winner, count = _elect(votes, listed, count)
            if step >= radius:
                own = padded[at(y + radius), at(step + radius + 1)]
                out[y, at(step - radius)] = (
                    own if own == 0 or votes[at(own)] == votes[at(winner)] else winner
                )
        for index in range(count):
            votes[at(listed[index])] = 0
