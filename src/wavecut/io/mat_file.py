"""Reading a MATLAB file's variables, whatever sizes it claims."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wavecut.core.checks import check_size

#: Of a file's variables, once inflated: a 64-megapixel array of doubles.
MOST_BYTES = 2**29
#: BSDS500 nests an array in a struct in a cell, and has a few dozen arrays in a file.
_MOST_DEPTH, _MOST_ELEMENTS = 8, 100_000

# The numbers of MathWorks' "MAT-File Format", level 5.
_HEADER_BYTES, _TAG_BYTES = 128, 8
_MATRIX, _COMPRESSED = 14, 15
_VALUE_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
_CELL, _STRUCT, _CHAR, _NUMERIC = 1, 2, 4, range(6, 16)
_COMPLEX_FLAG = 1 << 11


def read_variables(path: Path) -> dict[str, np.ndarray]:
    """SciPy allocates, and looks types up, by whatever a file says. So that is checked first."""
    from scipy.io.matlab import loadmat, matfile_version

    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes: save the labels as TIFF")
    file = io.BytesIO(content := path.read_bytes())
    if (version := matfile_version(file)[0]) == 2:
        raise ValueError("it is in MATLAB's HDF5 format: save it with -v7")
    if version == 1:
        order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
        variables = _Checker(order).variables(memoryview(content)[_HEADER_BYTES:])
        file = io.BytesIO(b"".join([content[:_HEADER_BYTES], *variables]))
    return {name: value for name, value in loadmat(file).items() if not name.startswith("__")}


class _Checker:
    """Walks the elements of a level 5 file, and refuses any size that their bytes do not bear out."""

    def __init__(self, order: str) -> None:
        self._order, self._bytes_left, self._elements_left = order, MOST_BYTES, _MOST_ELEMENTS

    def variables(self, data: memoryview) -> Iterator[bytes | memoryview]:
        """The elements, inflated, but for the variables of a class that cannot hold labels."""
        for kind, body in self._elements(data):
            if kind == _COMPRESSED:
                kind, body = next(self._elements(self._inflated(body)))
            if kind == _MATRIX and self._is_plain(body, 0):
                yield from (struct.pack(f"{self._order}2I", kind, len(body)), body)

    def _inflated(self, body: memoryview) -> memoryview:
        tag = zlib.decompressobj().decompress(body, _TAG_BYTES)
        size = struct.unpack(f"{self._order}2I", tag)[1]
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise ValueError(f"it inflates to over the limit of {MOST_BYTES:,} bytes")
        # Asking for a byte too many takes zlib as far as the checksum.
        inflated = zlib.decompressobj().decompress(body, _TAG_BYTES + size + 1)
        if len(inflated) != _TAG_BYTES + size:
            raise ValueError("its compressed data is damaged")
        return memoryview(inflated)

    def _elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        while data:
            kind, size = struct.unpack_from(f"{self._order}2I", data)
            start, end = _TAG_BYTES, _TAG_BYTES + size + (kind != _COMPRESSED) * (-size % 8)
            if kind >> 16:  # A small element has its size beside its type, and its data in the tag.
                kind, size, start, end = kind & 0xFFFF, kind >> 16, 4, _TAG_BYTES
            self._elements_left -= 1
            if self._elements_left < 0 or start + size > min(end, len(data)):
                raise ValueError("it is cut short or damaged, or holds too many arrays")
            yield kind, data[start : start + size]
            data = data[end:]

    def _is_plain(self, matrix: memoryview, depth: int) -> bool:
        """Whether it holds only numbers and text, in cells and structs."""
        if not matrix:
            return depth > 0
        (_, flags), *elements = self._elements(matrix)
        flag, _ = struct.unpack(f"{self._order}2I", flags)
        kind = flag & 0xFF
        if kind not in (_CELL, _STRUCT, _CHAR, *_NUMERIC) or depth > _MOST_DEPTH:
            return False
        (_, dimensions), _, *parts = elements
        shape = tuple(np.frombuffer(dimensions, f"{self._order}u4").tolist())
        count = math.prod(shape)
        check_size(shape[:2], math.prod(shape[2:]))
        if kind == _STRUCT:
            (_, name_length), (_, names), *parts = parts
            fields = len(names) // max(*struct.unpack(f"{self._order}i", name_length), 1)
            wanted, types = count * fields, [_MATRIX]
        elif kind == _CELL:
            wanted, types = count, [_MATRIX]
        else:
            wanted, types = 1 + (kind != _CHAR and bool(flag & _COMPLEX_FLAG)), [*_VALUE_TYPES]
        fits = len(shape) >= 2 and count <= len(matrix) and len(parts) == wanted
        if not (fits and all(each in types for each, _ in parts)):
            raise ValueError(
                f"it is damaged: it does not hold the array of shape {shape} that it lists"
            )
        return all(self._is_plain(body, depth + 1) for each, body in parts if each == _MATRIX)
