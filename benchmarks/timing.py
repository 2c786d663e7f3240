"""Timing methods in turn, so that drift in the machine's speed falls on all alike."""

import statistics
import time
import tracemalloc

import wavecut


def race(methods, inputs, rounds=1):
    """Each method's median milliseconds over `inputs`, warm, and its result for each input."""
    times, results = {name: [] for name in methods}, {name: [] for name in methods}
    for run in methods.values():
        run(inputs[0])
    for round_ in range(rounds):
        for given in inputs:
            for name, run in methods.items():
                start = time.perf_counter()
                result = run(given)
                times[name].append(1000 * (time.perf_counter() - start))
                if round_ == 0:
                    results[name].append(result)
                del result  # Or freeing it would count against the next method.
    return {name: statistics.median(each) for name, each in times.items()}, results


def peak_bytes(run, given):
    """The most that a call allocates. Tracing sees it all, since kernels allocate nothing."""
    tracemalloc.start()
    run(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def table(title, rows):
    """Print rows, which are dictionaries with the same keys, in Markdown."""
    print(f"\n## {title}\n\n| {' | '.join(rows[0])} |\n|{' --- |' * len(rows[0])}")
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)


def bsds(data, split, limit=None):
    """The photos of a BSDS500 split, and their ground truths."""
    paths = sorted((data / "bsds500/images" / split).glob("*.jpg"))[:limit]
    ground_truths = data / "bsds500/groundTruth" / split
    return (
        [wavecut.read_image(path) for path in paths],
        [wavecut.read_labels(ground_truths / f"{path.stem}.mat") for path in paths],
    )


def mean_scores(results, ground_truths, keys):
    scores = list(map(wavecut.metrics.superpixel_scores, results, ground_truths))
    return {key: statistics.fmean(each[key] for each in scores) for key in keys}


def region_rows(methods, images, ground_truths):
    """Each method's scores at their best scales, and its covering at the default one."""
    rows, counts = [], list(map(len, ground_truths))
    for name, method in methods.items():
        sweeps = [
            wavecut.metrics.sweep(
                wavecut.hierarchy(image, method), ground_truth, [n / 100 for n in range(1, 100)]
            )
            for image, ground_truth in zip(images, ground_truths, strict=True)
        ]
        best = wavecut.metrics.scale_summary(sweeps, counts)
        default = wavecut.metrics.scale_summary([sweep[49:50] for sweep in sweeps], counts)
        keys = "covering_ods", "covering_ois", "pri_ods", "voi_ods"
        rows.append(
            {
                "method": name,
                **{key: best[key] for key in keys},
                "default covering": default["covering_ods"],
            }
        )
    return rows
