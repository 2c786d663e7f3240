"""An output folder under review: its photos, their edits, and the files that follow from those."""

import contextlib
import functools
import logging
import math
import threading
from collections import Counter
from collections.abc import Iterable

import numpy as np

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.corrections import photo_hash
from wavecut.app.batch.folder import Entry, LockedError, OutputFolder, is_checked, photo_of
from wavecut.app.batch.large import LEAST_PIXELS
from wavecut.app.batch.outputs import Segmented
from wavecut.app.batch.pairing import Pairs
from wavecut.app.batch.photos import MARKER
from wavecut.app.batch.settings import Result
from wavecut.app.review import views
from wavecut.app.review.history import History, as_edits
from wavecut.app.review.state import State, items_of

#: The photos that stay in memory: the one in hand, and those whose edits are still being saved.
_OPEN_PHOTOS = 3


class NoSuchPhotoError(LookupError):
    pass


def _confidence(entry: Entry) -> float | None:
    """That of the least sure item, or that none is missed. A meal with no item is the least sure."""
    chances = [item["confidence"] for item in entry["items"]]
    if (missed := entry.get("missed")) is not None:
        chances.append(1 - missed)
    return min(chances, default=None if entry["regions"] else 0)


class Session:
    """A photo is known by a key, so no request ever names a file.

    Its state is its correction if it has one, and else the method's own result. Nothing of that
    is held here, so the server may stop at any moment, and any number of pages may be open.
    """

    def __init__(self, folder: OutputFolder) -> None:
        self.folder = folder
        flat = [entry for entry in folder.entries() if len(entry["shape"]) == 2]
        if not flat:
            raise ValueError(f"{folder.root} holds no photo to review")
        self._names = {self._key(entry): entry["name"] for entry in flat}
        #: The keys of the photos with each hash, which share a correction.
        self._copies: dict[str, list[str]] = {}
        for entry in flat:
            self._copies.setdefault(photo_hash(entry["sha256"]), []).append(self._key(entry))
        self._locks = {digest: threading.Lock() for digest in self._copies}
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._image = functools.lru_cache(_OPEN_PHOTOS)(self._read_image)
        self._view = functools.lru_cache(_OPEN_PHOTOS)(self._read_view)
        self._update_files(flat)

    def photos(self, keys: Iterable[str] = ()) -> list[dict[str, object]]:
        """A row for each photo, or for those with these `keys`."""
        return [
            {
                "key": key,
                "title": entry["image"],
                "checked": is_checked(entry),
                "confidence": None if entry["correction"] else _confidence(entry),
                "stamp": self._stamp(entry),
            }
            for key in keys or self._names
            for entry in [self._entry(key)]
        ]

    def names(self) -> list[str]:
        """Those that were typed or that the model suggested, the commonest first."""
        uses = Counter(item["name"] for entry in self.folder.entries() for item in entry["items"])
        return [name for name, _ in uses.most_common() if name]

    def open(self, key: str) -> dict[str, object]:
        """All that the page needs to edit a photo."""
        _check_unchanged(self._entry(key), self.folder)
        valid = self.view(key).valid()
        with self._lock(key):
            entry = self._entry(key)
            own = self.folder.own_result(entry)
            state = self._state(entry, own)
            history = self._history(entry, digest := state.digest())
        return {
            "shape": entry["shape"],
            "valid": valid,
            "state": state.for_page(),
            "basis": digest,
            "history": history.edits,
            "own": own and State.of(own, checked=False).for_page(),
            "doubts": _doubts(own) if own else {},
        }

    def add_edits(self, key: str, edits: object) -> dict[str, object]:
        """Save those that are new. The answer has a notice if a file could not follow them."""
        with self._lock(key):
            entry = self._entry(key)
            sent = as_edits(edits, tuple(entry["shape"]))
            own = self.folder.own_result(entry)
            state = self._state(entry, own)
            history = self._history(entry, state.digest())
            if new := history.unseen(sent):
                state = state.after([edit["patch"] for edit in new])
                history.append(new, digest := state.digest())
                if own and digest == State.of(own, checked=False).digest():
                    corrections.remove(self.folder.root, entry["sha256"])
                else:
                    corrections.save(self.folder.root, entry["sha256"], *state)
            copies = self._copies[photo_hash(entry["sha256"])]
            notice = self._update_files(list(map(self._entry, copies)))
            count = len(history.edits) + len(new)
            return {"edits": count, "photos": self.photos(copies), "notice": notice}

    def view(self, key: str) -> views.View:
        with self._reading:
            return self._view(key)

    def thumbnail(self, key: str) -> views.Picture:
        entry, root, labels = self._entry(key), self.folder.root, None
        if math.prod(entry["shape"]) <= LEAST_PIXELS:  # A larger one has a preview for its overlay.
            labels = wavecut.read_labels(root / entry["labels"], ignore=())
        return views.thumbnail(root / "overlays" / f"{entry['name']}.jpg", labels)

    def _update_files(self, entries: list[Entry]) -> str:
        """Make again whatever does not follow from the corrections. The result is a notice."""
        notices = []
        with self._writing:
            for entry in entries:
                try:
                    self._update_photo(entry)
                except (ValueError, OSError) as error:
                    notices.append(f"the files of {entry['image']} are out of date: {error}")
            try:
                self.folder.write_summaries(self.folder.entries())
            except LockedError as error:
                notices.append(str(error))
        for notice in notices:
            logging.getLogger(__name__).warning(notice)
        return "; ".join(notices)

    def _update_photo(self, entry: Entry) -> None:
        revision = corrections.revision(self.folder.root, entry["sha256"])
        # Labels that were set aside, with no correction, are from a save that did not finish.
        if revision == entry["correction"] and (revision or "uncorrected" not in entry):
            return
        result = self._result(entry, None if revision else self.folder.own_result(entry))[0]
        segmented = Segmented(self._image(self._key(entry)), result, self.folder.settings)
        self.folder.save(photo_of(entry), entry["sha256"], revision, segmented)

    def _result(self, entry: Entry, own: Result | None) -> tuple[Result, bool]:
        """The correction, or else the method's `own` result; and whether it is checked."""
        root, shape = self.folder.root, tuple(entry["shape"])
        if corrections.revision(root, entry["sha256"]):
            result = corrections.load(root, entry["sha256"], shape)
            return result, not result.unchecked
        if own is None or own.labels.shape != shape:
            raise ValueError(f"the result of {entry['image']} is missing: run its batch again")
        return own, False

    def _state(self, entry: Entry, own: Result | None) -> State:
        return State.of(*self._result(entry, own))

    def _history(self, entry: Entry, digest: str) -> History:
        name = f"{photo_hash(entry['sha256'])}.jsonl"
        return History(self.folder.root / MARKER / "history" / name, digest)

    def _key(self, entry: Entry) -> str:
        """It differs for another photo of the same name, which an old page's edits must not reach."""
        return self.folder.record_path(entry["name"]).stem + entry["sha256"][:16]

    def _stamp(self, entry: Entry) -> str:
        """It changes with the thumbnail: at each edit, and when the batch runs again."""
        written = self.folder.record_path(entry["name"]).stat().st_mtime_ns
        return f"{entry['correction']}-{written}"

    def _entry(self, key: str) -> Entry:
        if not (key in self._names and (entry := self.folder.entry(self._names[key]))):
            raise NoSuchPhotoError("the folder no longer has this photo")
        return entry

    def _lock(self, key: str) -> contextlib.AbstractContextManager[bool]:
        return self._locks[photo_hash(self._entry(key)["sha256"])]

    def _read_image(self, key: str) -> np.ndarray:
        _check_unchanged(entry := self._entry(key), self.folder)
        return photo_of(entry).read(self.folder.settings)

    def _read_view(self, key: str) -> views.View:
        image, mask = self._image(key), None
        if self._masks:
            source = self._masks[photo_of(self._entry(key))]
            mask = source.read(image.shape[:2], ignore=())
        return views.View(image, mask, self.folder.settings)

    @functools.cached_property
    def _masks(self) -> Pairs | None:
        where = self.folder.settings.files().get("mask")
        return Pairs(list(map(photo_of, self.folder.entries())), where) if where else None


def _check_unchanged(entry: Entry, folder: OutputFolder) -> None:
    photo = photo_of(entry)
    is_there = all(path.exists() for path in photo.paths)
    if not (is_there and photo_hash(entry["sha256"]) == photo_hash(photo.digest(folder.settings))):
        raise ValueError(
            f"{photo.path} has moved or changed: run the batch again, and then the review"
        )


def _doubts(own: Result) -> dict[int, dict[str, float]]:
    """How sure the method is of each item, and of the name that it suggests."""
    labels = items_of(np.asarray(own.labels))
    items = zip(labels, own.confidence or (), own.name_confidence or (), strict=False)
    return {label: {"item": item, "name": name} for label, item, name in items}
