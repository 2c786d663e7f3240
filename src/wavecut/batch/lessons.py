"""The photos and masks that `wavecut train` learns from."""

from pathlib import Path

from wavecut.batch.corrections import photo_hash
from wavecut.batch.folder import read_manifest
from wavecut.batch.pairing import Pairs, Source
from wavecut.batch.photos import MARKER, find_photos
from wavecut.batch.work import digest_of


def find_lessons(images: Path, masks: Path) -> dict[Path, Source]:
    """Each photo's mask. Of an output folder, only the photos that a person has checked count."""
    photos = find_photos([images])
    if not (masks / MARKER).is_dir():
        pairs = Pairs([photo.title for photo in photos], masks, [photo.path for photo in photos])
        return {photo.path: pairs[photo.title] for photo in photos}
    checked = checked_labels(masks)
    found = ((photo.path, checked.pop(digest_of(photo.path), None)) for photo in photos)
    lessons = {path: source for path, source in found if source}
    if not lessons:
        raise ValueError(
            f"no photo of {images} has been checked in {masks}: run wavecut review first"
        )
    return lessons


def checked_labels(root: Path) -> dict[str, Source]:
    """Those of an output folder that a person has checked, by their photo's SHA-256."""
    return {
        photo_hash(entry["sha256"]): Source(root / entry["labels"])
        for entry in read_manifest(root)["photos"]
        if entry["correction"]
    }
