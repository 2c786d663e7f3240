"""The state behind the page: an output folder's photos, and the few that are open."""

import contextlib
import threading
import uuid
from pathlib import Path
from typing import Any

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.folder import Entry, OutputFolder
from wavecut.app.batch.outputs import Result, save_result, write_summaries
from wavecut.app.batch.photos import Photo
from wavecut.app.batch.run import corrected, digest_of, read_photo
from wavecut.app.review.editor import Editor

_OPEN_EDITORS = 3


class StaleEditorError(Exception):
    """The page's copy of a photo is no longer the one to edit."""


def _confidence(entry: Entry) -> float | None:
    """That of the least sure item. A meal photo with none is the most doubtful of all."""
    sureness = (item["confidence"] for item in entry["items"])
    return min(sureness, default=None if entry["regions"] else 0)


class Session:
    """Photos are known by their place in the order of names, so no request ever names a file."""

    def __init__(self, folder: OutputFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._sheets: dict[int, tuple[str, Editor, Entry]] = {}
        flat = [entry for entry in folder.entries() if len(entry["shape"]) == 2]
        if not flat:
            raise ValueError(f"{folder.root} holds no photo to review")
        self._names = [entry["name"] for entry in flat]
        self._digests = [entry["sha256"] for entry in flat]
        #: Tells a page that outlived its server whether the numbers still mean the same photos.
        self.edition = uuid.uuid5(uuid.NAMESPACE_OID, ascii([self._names, self._digests])).hex
        # A stop may have come after a correction was saved, but before the files made from it.
        for entry in flat:
            if self._revision(entry) not in ("", entry["correction"]):
                with contextlib.suppress(ValueError):  # Opening the photo will say why.
                    self._publish(entry, corrected(self._read(entry), folder, entry["sha256"]))
        self._summarise()

    def photos(self) -> list[dict[str, Any]]:
        """Those that are not checked come first, the least confident first."""
        photos: list[dict[str, Any]] = [
            {
                "id": index,
                "title": entry["image"],
                "confidence": _confidence(entry),
                "checked": bool(entry["correction"]),
            }
            for index, entry in enumerate(map(self._entry, range(len(self._names))))
        ]
        return sorted(photos, key=lambda photo: (photo["checked"], photo["confidence"] or 0))

    def open(self, index: int) -> dict[str, Any]:
        """A photo for the page, with the token that its edits must carry."""
        with self._lock:
            entry = self._entry(index)
            image = self._read(entry)
            labels = wavecut.read_labels(self._folder.root / entry["labels"])
            if labels.shape != image.shape[:2]:
                raise ValueError(f"{entry['labels']} does not fit its photo")
            sheet = Editor(image, labels, [item["name"] for item in entry["items"]])
            self._close_copies(index)
            self._sheets[index] = (token := uuid.uuid4().hex), sheet, entry
            self._sheets = dict(list(self._sheets.items())[-_OPEN_EDITORS:])
        sureness = (
            {}
            if entry["correction"]
            else dict(enumerate((item["confidence"] for item in entry["items"]), 1))
        )
        return {
            "token": token,
            "checked": bool(entry["correction"]),
            "confidence": sureness,
            **sheet.for_page(),
        }

    def save(self, index: int, token: str, owners: Any, names: Any, checked: bool) -> None:
        """The correction is safe first; the other files follow from it, for each copy of the photo.

        If not `checked`, all edits were undone, and the photo goes back to how it was opened.
        """
        with self._lock:
            if token != self._sheets.get(index, (None,))[0]:
                raise StaleEditorError
            _, sheet, opened = self._sheets[index]
            root, digest = self._folder.root, opened["sha256"]
            if checked or opened["correction"]:
                corrections.save(root, digest, sheet.correction(owners, names))
                result = corrected(sheet.image, self._folder, digest)
            else:
                corrections.remove(root, digest)
                result = Result(
                    sheet.image,
                    sheet.original(),
                    {},
                    [item["confidence"] for item in opened["items"]],
                )
            for copy in self._copies(index):
                self._publish(self._entry(copy), result)
            self._summarise()

    def _copies(self, index: int) -> list[int]:
        return [
            other for other, digest in enumerate(self._digests) if digest == self._digests[index]
        ]

    def _close_copies(self, index: int) -> None:
        for copy in self._copies(index):
            self._sheets.pop(copy, None)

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

    def _publish(self, entry: Entry, result: Result) -> None:
        photo = Photo(Path(entry["path"]), entry["image"], entry["name"])
        save_result(photo, entry["sha256"], self._revision(entry), result, self._folder)

    def _summarise(self) -> None:
        write_summaries(self._folder, (self._folder.root / "coco.json").exists())
