"""Timing rivals in turn, so that drift in the machine's speed falls on all alike."""

import statistics
import time

import wavecut


def race(rivals, inputs, rounds=1):
    """Each rival's median milliseconds over `inputs`, warm, and its result for each input."""
    times, results = {name: [] for name in rivals}, {name: [] for name in rivals}
    for run in rivals.values():
        run(inputs[0])
    for round_ in range(rounds):
        for given in inputs:
            for name, run in rivals.items():
                start = time.perf_counter()
                result = run(given)
                times[name].append(1000 * (time.perf_counter() - start))
                if round_ == 0:
                    results[name].append(result)
    return {name: statistics.median(each) for name, each in times.items()}, results


def table(title, rows):
    """Print rows, which are dictionaries with the same keys, in Markdown."""
    print(f"\n## {title}\n\n| {' | '.join(rows[0])} |\n|{' --- |' * len(rows[0])}")
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)


def bsds(data, split, limit=None):
    """The photos of a BSDS500 split, and each one's truths."""
    paths = sorted((data / "bsds500/images" / split).glob("*.jpg"))[:limit]
    truths = data / "bsds500/groundTruth" / split
    return (
        [wavecut.read_image(path) for path in paths],
        [wavecut.read_labels(truths / f"{path.stem}.mat") for path in paths],
    )


def mean_scores(results, truths, keys):
    scores = list(map(wavecut.metrics.superpixel_scores, results, truths))
    return {key: statistics.fmean(each[key] for each in scores) for key in keys}
