"""The state behind the page: an output folder's photos, and the few that are open."""

import contextlib
import logging
import threading
import uuid

import numpy as np

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.folder import Entry, LockedError, OutputFolder, photo_of
from wavecut.app.batch.outputs import Segmented
from wavecut.app.batch.settings import Result
from wavecut.app.review.editor import Editor

_OPEN_EDITORS = 3


class StaleEditorError(Exception):
    """The page's copy of a photo is no longer the one to edit."""


def _confidences(entry: Entry) -> list[float]:
    return [item["confidence"] for item in entry["items"]]


def _confidence(entry: Entry) -> float | None:
    """That of the least sure item. A meal photo with none is the most doubtful of all."""
    return min(_confidences(entry), default=None if entry["regions"] else 0)


class Session:
    """Photos are known by their place in the order of names, so no request ever names a file."""

    def __init__(self, folder: OutputFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._editors: dict[int, tuple[str, Editor, Entry]] = {}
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
                    result = corrections.load(folder.root, entry["sha256"], tuple(entry["shape"]))
                    self._publish(entry, self._read(entry), result)
        self._write_summaries()

    def photos(self) -> list[dict[str, object]]:
        """Those that are not checked come first, the least confident first."""
        photos = [
            (bool(entry["correction"]), _confidence(entry), index, entry["image"])
            for index, entry in enumerate(map(self._entry, range(len(self._names))))
        ]
        photos.sort(key=lambda photo: (photo[0], photo[1] or 0))
        keys = "checked", "confidence", "id", "title"
        return [dict(zip(keys, photo, strict=True)) for photo in photos]

    def open(self, index: int) -> dict[str, object]:
        """A photo for the page, with the token that its edits must carry."""
        with self._lock:
            entry = self._entry(index)
            image = self._read(entry)
            labels = wavecut.read_labels(self._folder.root / entry["labels"], ignore=())
            if labels.shape != image.shape[:2]:
                raise ValueError(f"{entry['labels']} does not fit its photo")
            editor = Editor(image, labels, [item["name"] for item in entry["items"]])
            for copy in self._copies(index):
                self._editors.pop(copy, None)
            self._editors[index] = (token := uuid.uuid4().hex), editor, entry
            self._editors = dict(list(self._editors.items())[-_OPEN_EDITORS:])
        checked = bool(entry["correction"])
        confidence = {} if checked else dict(enumerate(_confidences(entry), 1))
        return {"token": token, "checked": checked, "confidence": confidence, **editor.for_page()}

    def save(self, index: int, token: str, owners: object, names: object, checked: bool) -> str:
        """The correction is safe first; the other files follow from it, for each copy of the photo.

        If not `checked`, all edits were undone, and the photo goes back to how it was opened.
        The result is a notice for the reviewer, if there is any.
        """
        with self._lock:
            if token != self._editors.get(index, (None,))[0]:
                raise StaleEditorError
            _, editor, opened = self._editors[index]
            root, digest = self._folder.root, opened["sha256"]
            if checked or opened["correction"]:
                corrections.save(root, digest, *editor.correction(owners, names))
                result = corrections.load(root, digest, tuple(opened["shape"]))
            else:
                corrections.remove(root, digest)
                result = Result(editor.original(), _confidences(opened))
            for copy in self._copies(index):
                self._publish(self._entry(copy), editor.image, result)
            return self._write_summaries()

    def _write_summaries(self) -> str:
        try:
            self._folder.write_summaries()
        except LockedError as error:
            logging.getLogger(__name__).warning(error)
            return str(error)
        return ""

    def _copies(self, index: int) -> list[int]:
        return [
            other for other, digest in enumerate(self._digests) if digest == self._digests[index]
        ]

    def _entry(self, index: int) -> Entry:
        entry = self._folder.entry(self._names[index])
        assert entry is not None  # The folder is locked, and nothing here removes a record.
        return entry

    def _revision(self, entry: Entry) -> str:
        return corrections.revision(self._folder.root, entry["sha256"])

    def _read(self, entry: Entry) -> np.ndarray:
        photo, settings = photo_of(entry), self._folder.settings
        is_there = all(path.exists() for path in photo.paths)
        if not (
            is_there and entry["sha256"].startswith(corrections.photo_hash(photo.digest(settings)))
        ):
            raise ValueError(
                f"{photo.path} has moved or changed: run the batch again, and then the review"
            )
        return photo.read(settings)

    def _publish(self, entry: Entry, image: np.ndarray, result: Result) -> None:
        photo = photo_of(entry)
        segmented = Segmented(image, result, self._folder.settings)
        self._folder.save(photo, entry["sha256"], self._revision(entry), segmented)
