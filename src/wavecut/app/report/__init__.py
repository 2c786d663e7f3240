"""A benchmark's CSV files and its one-file HTML report."""

from collections.abc import Sequence
from pathlib import Path

from wavecut.app.batch.outputs import text_file
from wavecut.app.benchmark import Trial
from wavecut.app.report.page import page
from wavecut.app.report.ranking import Row, at_best_scales
from wavecut.app.scores import Scores, write_csv


def claim_folder(folder: Path) -> None:
    """Make the report's folder. An earlier report may be replaced, but nobody else's files."""
    page = folder / "report.html"
    if not (page.exists() and b"scored by wavecut" in page.read_bytes()):
        for name in ("report.html", "scores.csv", "images.csv", "best.csv"):
            if (folder / name).exists():
                raise ValueError(
                    f"{folder / name} is not part of a wavecut report: choose another folder"
                )
    folder.mkdir(parents=True, exist_ok=True)


def write_report(folder: Path, title: str, trials: Sequence[Trial]) -> None:
    """`scores.csv` by method and scale, `images.csv` by photo too, `best.csv` and `report.html`."""
    by_scale, by_image = [], []
    for trial in trials:
        name, _, scales, _ = trial.method
        by_scale += _named_rows(name, scales, trial.rows())
        for image in trial.images:
            by_image += _named_rows(name, scales, image.scales, image=image.title)
    best = [at_best_scales(trial) for trial in trials if trial.method.kind == "regions"]
    write_csv(folder / "scores.csv", by_scale)
    write_csv(folder / "images.csv", by_image)
    write_csv(folder / "best.csv", map(_best_row, best))
    with text_file(folder / "report.html") as file:
        file.write("\n".join(page(title, trials, best)))


def _best_row(row: Row) -> dict[str, object]:
    cells: dict[str, object] = {"method": row.method, **row.scores}
    for key, (value, regions) in sorted(row.scales.items()):
        cells |= {} if value is None else {f"{key}_scale": value}
        cells[f"{key}_regions"] = regions
    return cells


def _named_rows(
    method: str, scales: Sequence[float | str], rows: list[Scores], **names: str
) -> list[dict[str, object]]:
    pairs = zip(scales, rows, strict=True)
    return [{"method": method, "scale": scale, **names, **row} for scale, row in pairs]
