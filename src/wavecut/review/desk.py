"""The state behind the page: an output folder's photos, and the few that are open."""

import contextlib
import threading
import uuid
from pathlib import Path
from typing import Any

import wavecut
from wavecut.batch import corrections
from wavecut.batch.folder import Entry, OutputFolder
from wavecut.batch.photos import Photo
from wavecut.batch.results import save_result
from wavecut.batch.tables import write_summaries
from wavecut.batch.work import corrected, digest_of, read_photo
from wavecut.review.sheet import Sheet

_OPEN_SHEETS = 3


class StaleSheetError(Exception):
    """The page's copy of a photo is no longer the one to edit."""


def _confidence(entry: Entry) -> float | None:
    """That of the least sure item. A meal photo with none is the most doubtful of all."""
    return min(
        (item["confidence"] for item in entry["items"]), default=None if entry["regions"] else 0
    )


class Desk:
    """Photos are known by their place in the order of review, so no request ever names a file."""

    def __init__(self, folder: OutputFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._sheets: dict[int, tuple[str, Sheet]] = {}
        flat = [entry for entry in folder.entries() if len(entry["shape"]) == 2]
        if not flat:
            raise ValueError(f"{folder.root} holds no photo to review")
        # A stop may have come after a correction was saved, but before the files made from it.
        for entry in flat:
            if self._revision(entry) not in ("", entry["correction"]):
                with contextlib.suppress(ValueError):  # Opening the photo will say why.
                    self._publish(entry, self._read(entry))
        self._summarise()
        flat.sort(key=lambda entry: (bool(self._revision(entry)), _confidence(entry) or 0))
        self._names = [entry["name"] for entry in flat]

    def photos(self) -> list[dict[str, Any]]:
        return [
            {
                "title": entry["image"],
                "confidence": _confidence(entry),
                "checked": bool(entry["correction"]),
            }
            for entry in map(self._entry, range(len(self._names)))
        ]

    def open(self, index: int) -> dict[str, Any]:
        """A photo for the page, with the token that its edits must carry."""
        with self._lock:
            entry = self._entry(index)
            image = self._read(entry)
            labels = wavecut.read_labels(self._folder.root / entry["labels"])
            if labels.shape != image.shape[:2]:
                raise ValueError(f"{entry['labels']} does not fit its photo")
            sheet, token = (
                Sheet(image, labels, [item["name"] for item in entry["items"]]),
                uuid.uuid4().hex,
            )
            self._sheets.pop(index, None)
            self._sheets = dict([*self._sheets.items(), (index, (token, sheet))][-_OPEN_SHEETS:])
        confidence = {number: item["confidence"] for number, item in enumerate(entry["items"], 1)}
        return {
            "token": token,
            "confidence": {} if entry["correction"] else confidence,
            **sheet.for_page(),
        }

    def save(self, index: int, token: str, owners: Any, names: Any) -> None:
        """The correction is safe first; the other files follow from it."""
        with self._lock:
            entry = self._entry(index)
            current, sheet = self._sheets.get(index, ("", None))
            if sheet is None or token != current:
                raise StaleSheetError
            corrections.save(self._folder.root, entry["sha256"], sheet.correction(owners, names))
            self._publish(entry, sheet.image)
            self._summarise()

    def _entry(self, index: int) -> Entry:
        entry = self._folder.entry(self._names[index])
        assert entry is not None  # The folder is locked, and nothing here removes a record.
        return entry

    def _revision(self, entry: Entry) -> str:
        return corrections.revision(self._folder.root, entry["sha256"])

    def _read(self, entry: Entry) -> Any:
        path = Path(entry["path"])
        if not path.exists() or not entry["sha256"].startswith(digest_of(path)):
            raise ValueError(
                f"{path} has moved or changed: run the batch again, and then the review"
            )
        return read_photo(path, self._folder.settings)

    def _publish(self, entry: Entry, image: Any) -> None:
        photo, digest = Photo(Path(entry["path"]), entry["image"], entry["name"]), entry["sha256"]
        save_result(
            photo,
            digest,
            self._revision(entry),
            corrected(image, self._folder, digest),
            self._folder,
        )

    def _summarise(self) -> None:
        write_summaries(self._folder, (self._folder.root / "coco.json").exists())
