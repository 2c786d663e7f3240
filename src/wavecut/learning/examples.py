"""What the truths say about superpixels and the regions made of them."""

from typing import NamedTuple

import numpy as np

from wavecut.base.runs import Runs
from wavecut.metrics.table import table_of
from wavecut.regions.agglomeration import History, Questions


class Truth(NamedTuple):
    """Each superpixel's pixels in each true segment: (labels, truths, segments)."""

    counts: np.ndarray
    #: Whether segment 0 is a background, of which nothing says how it divides.
    has_background: bool

    def sameness(self, one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For rows of counts: the chance that their pixels share a segment, and how sure that is."""
        one, other = (
            each / np.maximum(each.sum(axis=-1, keepdims=True), 1) for each in (one, other)
        )
        same = np.einsum("...ts,...ts->...", one, other) / one.shape[-2]
        unknown = self.has_background * (one[..., 0] * other[..., 0]).mean(axis=-1)
        return ((same - unknown) / np.maximum(1 - unknown, 1e-6)).clip(0, 1), 1 - unknown


def truth_for(superpixels: Runs, truths: np.ndarray, has_background: bool) -> Truth:
    """From a stack of label images."""
    tables = [table_of(superpixels, truth) for truth in truths]
    counts = np.zeros(
        (tables[0].rows, len(tables), max(table.columns for table in tables)), np.float32
    )
    for index, table in enumerate(tables):
        counts[table.pairs[:, 0], index, table.pairs[:, 1]] = table.counts
    return Truth(counts, has_background)


def answers(truth: Truth, history: History, questions: Questions) -> tuple[np.ndarray, np.ndarray]:
    """For each question, how likely the two regions differ, and how much the answer weighs."""
    count = len(truth.counts)
    # Every region that ever existed gets a row; `rows[time]` has each label's row at that time.
    counts = np.concatenate([truth.counts, np.empty_like(truth.counts)])
    rows = np.tile(np.arange(count), (len(history.merges) + 1, 1))
    for time, (kept, gone) in enumerate(history.merges):
        counts[count + time] = counts[rows[time, kept]] + counts[rows[time, gone]]
        rows[time + 1 :, kept] = count + time
    one, other = (counts[rows[questions.subjects[:, 2], side]] for side in questions.subjects.T[:2])
    same, known = truth.sameness(one, other)
    smaller = np.minimum(one[:, 0].sum(axis=1), other[:, 0].sum(axis=1)) / truth.counts[:, 0].sum()
    return 1 - same, known * np.sqrt(smaller)
