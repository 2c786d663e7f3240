"""The edits that led to a photo's state, from which the page rebuilds its undo and redo.

A line of the file has some edits, and the digest of the state after them. It is written before
the correction, and counts only up to the last line that agrees with the correction. So neither a
stop in mid-save, nor a correction that was deleted or a batch that ran again, can mislead it.
"""

import contextlib
import json
import os
from pathlib import Path
from typing import Literal, NotRequired, TypedDict, cast

from wavecut.app.review.state import Patch, check_patch


class Edit(TypedDict):
    id: str  #: made by the page, so that an edit that is sent twice counts once
    action: Literal["do", "undo", "redo"]
    patch: Patch
    inverse: NotRequired[Patch]  #: the patch that undoes a "do"
    basis: NotRequired[str]  #: the digest of the state that the page opened


def as_edits(edits: object, shape: tuple[int, ...]) -> list[Edit]:
    """Check what a page has sent for a photo of this shape."""
    if not isinstance(edits, list):
        raise ValueError("edits come as a list")
    for edit in edits:
        if not (
            isinstance(edit, dict)
            and isinstance(edit.get("id"), str)
            and isinstance(edit.get("basis", ""), str)
            and edit.get("action") in ("do", "undo", "redo")
        ):
            raise ValueError("an edit needs an id, and an action of do, undo or redo")
        for part in ("patch", "inverse") if edit["action"] == "do" else ("patch",):
            check_patch(edit.get(part), shape)
    return cast("list[Edit]", edits)


class History:
    def __init__(self, path: Path, digest: str) -> None:
        """`digest` is that of the photo's state as it is now."""
        self._path, self._digest = path, digest
        # What follows the last newline is a line that was cut short.
        texts = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        lines = []
        with contextlib.suppress(ValueError):  # A power cut may also leave one that is garbled.
            for text in texts:
                lines.append(json.loads(text))
        while lines and lines[-1]["state"] != digest:
            lines.pop()
        self._size = sum(len(text) + 1 for text in texts[: len(lines)])
        self._states = {digest, *(line["state"] for line in lines)}
        self.edits: list[Edit] = [edit for line in lines for edit in line["edits"]]

    def unseen(self, edits: list[Edit]) -> list[Edit]:
        """Those that are not in it yet. Each must have been made on one of its states."""
        seen = {edit["id"] for edit in self.edits}
        new = [edit for edit in edits if edit["id"] not in seen]
        if any(edit.get("basis", self._digest) not in self._states for edit in new):
            raise ValueError("the photo's result has been replaced since these edits were made")
        return new

    def append(self, edits: list[Edit], digest: str) -> None:
        """`digest` is that of the state after the edits. They are on the disk when this returns."""
        first = [] if self._size else [{"state": self._digest, "edits": []}]
        lines = [*first, {"state": digest, "edits": edits}]
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("ab") as file:
            file.truncate(self._size)
            file.writelines(f"{json.dumps(line)}\n".encode() for line in lines)
            file.flush()
            os.fsync(file.fileno())
