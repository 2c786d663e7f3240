"""NIfTI files, through NiBabel. Their axes (i, j, k) are read in reverse, as depth, height and width."""

import gzip
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from numpy.lib.recfunctions import structured_to_unstructured

from wavecut.core.description import Description
from wavecut.core.units import voxel_size
from wavecut.core.windows import Window
from wavecut.io.reader import Layout, Reader, Selection

_KINDS = "xyztccc"
_UNITS = {"m": "meter", "mm": "mm", "um": "micron"}


class NiftiReader(Reader):
    def __init__(self, path: Path, selection: Selection) -> None:
        image: Any = nibabel.load(path)
        proxy, ndim = image.dataobj, len(image.shape)
        self._layout = layout = Layout.of(_KINDS[:ndim][::-1], image.shape[::-1], selection)
        self._stored = ArrayProxy(path, (image.shape, proxy.dtype, proxy.offset), mmap=False)
        fields = proxy.dtype.names or ()  # Red, green, blue and perhaps alpha.
        self.bands, self.alpha = layout.band_count * max(len(fields), 1), 3 if fields[3:] else None
        self.dtype = np.dtype("u1") if fields else proxy.dtype.newbyteorder("=")
        if (proxy.slope, proxy.inter) != (1, 0):
            self.scaling = [proxy.slope] * self.bands, [proxy.inter] * self.bands
        # The header's sizes have single precision, and their shortest text is what was meant.
        sizes = [float(str(size)) for size in image.header.get_zooms()[:3]] + [None] * ndim
        spacing, unit = voxel_size(
            [sizes[ndim - 1 - axis] for axis in layout.spatial],
            [image.header.get_xyzt_units()[0]] * len(layout.spatial),
        )
        self.description = Description(
            layout.shape, layout.axes, spacing, unit, bool(fields), paths=(path,), format="NIfTI"
        )

    def read(self, window: Window | None = None) -> np.ndarray:
        values = self._layout.arranged(self._stored[self._layout.key()[::-1]].T)
        if values.dtype.names:
            return structured_to_unstructured(values).reshape(*values.shape[:-1], -1)
        return values.astype(self.dtype, copy=False)


def write_nifti(path: Path, labels: np.ndarray, description: Description, compress: bool) -> None:
    """Labels lie in the scanner's space as their NIfTI image does, and else have only a voxel size."""
    source: Any = nibabel.load(description.paths[0]) if description.format == "NIfTI" else None
    if source is not None and np.squeeze(labels.T).shape == tuple(
        n for n in source.shape[:3] if n > 1
    ):
        image = type(source)(labels.T.reshape(source.shape[:3]), None)
        image.header.set_zooms(source.header.get_zooms()[:3])
        image.set_qform(*source.get_qform(coded=True))
        image.set_sform(*source.get_sform(coded=True))
    else:
        sizes = [*(description.spacing or ())[::-1], 1, 1, 1][:3]
        image = nibabel.Nifti1Image(labels.T, np.diag([*sizes, 1]))
    image.header.set_xyzt_units(_UNITS.get(description.unit or "", "unknown"))
    image.header.set_intent("label")
    data = image.to_bytes()
    path.write_bytes(gzip.compress(data, compresslevel=1, mtime=0) if compress else data)
