"""FMS's texture: a bank of Gabor filters, textons, and their histograms (sections 2.3 and 3.2)."""

import itertools

import numpy as np

FREQUENCIES = (0.05, 0.1)
DEVIATIONS = (4, 8)
ANGLES = np.radians([0, 45, 90, 135])
TEXTONS = 8
#: The paper gives no width for the histograms' window.
WINDOW = 7
#: The textons are clustered from about this many pixels.
_SAMPLE = 5000
#: A filter's spectrum ends where it has fallen by this power of e, since subnormals are slow.
_CUTOFF = 14


def gabor_responses(lightness: np.ndarray) -> np.ndarray:
    """The magnitudes of the 16 complex responses (Eq. 19); a cosine's alone follows a stripe's phase."""
    from scipy import fft

    margin, (height, width) = 2 * max(DEVIATIONS), lightness.shape
    padding = [(margin, fft.next_fast_len(n + 2 * margin) - n - margin) for n in (height, width)]
    padded = np.pad(lightness - lightness.mean(), padding, "symmetric")
    spectrum = fft.fft2(padded.astype(np.float32))
    inside = np.s_[margin : margin + height, margin : margin + width]
    down, across = (fft.fftfreq(length).astype(np.float32) for length in spectrum.shape)
    bank = list(itertools.product(FREQUENCIES, DEVIATIONS, ANGLES))
    responses = np.empty((len(bank), height, width), np.float32)
    for response, (frequency, deviation, angle) in zip(responses, bank, strict=True):
        # A Gabor filter's spectrum is a Gaussian around its wave's frequency.
        rows = _bell(down - frequency * np.sin(angle), deviation)
        filtered = spectrum * rows[:, None] * _bell(across - frequency * np.cos(angle), deviation)
        np.abs(fft.ifft2(filtered, overwrite_x=True)[inside], out=response)
    return np.moveaxis(responses, 0, -1)


def _bell(offsets: np.ndarray, deviation: float) -> np.ndarray:
    exponents = 2 * (np.pi * deviation * offsets) ** 2
    return (np.exp(-exponents) * (exponents < _CUTOFF)).astype(np.float32)


def texton_histograms(responses: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """The share of each texton in the window around each pixel."""
    from scipy import ndimage

    places = np.arange(responses[..., 0].size) if valid is None else np.flatnonzero(valid)
    sample = responses[np.unravel_index(places[:: len(places) // _SAMPLE | 1], responses.shape[:2])]
    textons = _nearest(responses, _cluster(sample))
    present = (textons == np.arange(TEXTONS)[:, None, None]).astype(np.float32)
    return np.moveaxis(ndimage.uniform_filter(present, WINDOW, axes=(1, 2)).clip(0), 0, -1)


def _cluster(sample: np.ndarray) -> np.ndarray:
    """K-means from a seeded start. An image with fewer distinct responses has fewer textons."""
    from scipy.cluster.vq import kmeans

    return kmeans(sample, min(TEXTONS, len(sample)), iter=3, rng=np.random.default_rng(0))[0]


def _nearest(responses: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = np.tensordot(centres, np.moveaxis(responses, -1, 0), 1)
    return np.argmax(closeness - (centres**2).sum(axis=1)[:, None, None] / 2, axis=0)
