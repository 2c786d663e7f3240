"""SLIC's rounds of k-means, in which a centre competes only for the pixels in its window.

The image is visited in blocks that fit the first cache, each with a list of the centres whose
windows reach it. After the first round, only the few pixels that change their label touch the
clusters' sums. Those are whole numbers, so any threads agree on them.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from wavecut.core.jit import at, formula, kernel
from wavecut.core.threads import share
from wavecut.core.vectors import (
    LANES,
    aligned,
    bits,
    floats,
    load,
    minimum,
    prefetch,
    repeat,
    store,
    total,
    where,
)

#: The first band's value at a pixel that takes no label.
MASKED = -(1 << 15)
#: A centre is its z, y and x, and from this column on its colour. A row of sums has a size first.
COLOUR = 3
#: A block is this many rows of one vector. 16 and 64 were slower.
_ROWS = 32
_BLOCK = _ROWS * LANES
#: With fewer pixels than this, a thread costs more than it saves in a round.
_LEAST_SHARE = 100_000
_FAR, _ZERO, _ONE = np.float32(np.inf), np.float32(0), np.float32(1)
_ALL_LANES = (1 << LANES) - 1
_OFFSETS = np.arange(LANES, dtype=np.float32)

Point = tuple[int, int, int]


class _Share(NamedTuple):
    """What one thread owns: some strips, which are rows of blocks, and room to work on one block."""

    first: int  #: its first strip
    heads: np.ndarray  #: for each strip and column, the first link of its list; 0 ends a list
    links: np.ndarray  #: a label, the next link, and the window's first and stop row in the block
    block: np.ndarray  #: the squared distance to the best centre so far, then each band
    claims: np.ndarray  #: the block's new labels, then its old ones
    changed: np.ndarray  #: the block's rows that have new labels, above a bit for each such lane
    sums: np.ndarray  #: of its own pixels, for each label


def new_planes(rows: int, width: int, bands: int) -> np.ndarray:
    """Room for an image as int16 (rows, bands, width), with masked columns up to a whole vector."""
    planes = np.empty((rows, bands, -(-width // LANES) * LANES), np.int16)
    planes[..., width:] = MASKED
    return planes


def cluster(
    planes: np.ndarray,
    shape: tuple[int, ...],
    centres: np.ndarray,
    window: np.ndarray,
    rounds: int,
    threads: int,
) -> np.ndarray:
    """Move the float32 `centres[1:]`, and return the last round's labels.

    Those are 0 where masked, and `len(centres)` where no window reaches. For z, y and x, `window`
    has a row of its reach in pixels, and a row of the colour distance that one pixel is worth.
    """
    size, extent = math.prod(shape), (math.prod(shape[:-2]), shape[-2], shape[-1])
    blocks = extent[0], -(-extent[1] // _ROWS), planes.shape[2] // LANES
    spans = zip(window[0].tolist(), (1, _ROWS, LANES), blocks, strict=True)
    links = len(centres) * math.prod(min(int(2 * r / side) + 2, most) for r, side, most in spans)
    strips = blocks[0] * blocks[1]
    # Each share has sums for all labels, so small superpixels pay for only a few shares.
    count = max(min(threads, strips, size // _LEAST_SHARE, math.isqrt(size // len(centres))), 1)
    firsts = [strips * n // count for n in range(count + 1)]
    sums = np.zeros((count, len(centres) + 1, 1 + centres.shape[1]), np.int64)
    shares = [
        _Share(
            firsts[n],
            np.empty((firsts[n + 1] - firsts[n], blocks[2]), np.int32),
            np.empty((links, 4), np.int32),
            aligned((1 + planes.shape[1]) * _BLOCK, np.float32),
            aligned(2 * _BLOCK, np.int32),
            np.empty(_ROWS, np.int64),
            sums[n],
        )
        for n in range(count)
    ]
    labels = np.zeros(size + LANES, np.int32)

    def work(part: slice) -> None:
        for own in shares[part]:
            _assign(planes, extent, centres, window, turn == 0, labels, own)

    for turn in range(rounds):  # noqa: B007
        share(work, count, size, threads)
        _move(sums, centres)
    return labels[:size].reshape(shape)


@kernel
def _assign(
    planes: np.ndarray,
    extent: Point,
    centres: np.ndarray,
    window: np.ndarray,
    is_first: bool,
    labels: np.ndarray,
    own: _Share,
) -> None:
    """Give each pixel of a share to the nearest centre whose window covers it, and sum them."""
    _, height, width = extent
    _list_centres(extent, centres, window[0], own)
    for strip in range(len(own.heads)):
        z, top = divmod(own.first + strip, -(-height // _ROWS))
        row, rows = z * height + top * _ROWS, min(_ROWS, height - top * _ROWS)
        for column in range(own.heads.shape[1]):
            corner = z, top * _ROWS, column * LANES
            out = labels[row * width + corner[2] :]
            _load_block(planes[row : row + rows], corner[2], out, width, len(centres), own)
            link = own.heads[strip, column]
            while link:
                _compete(centres, own.links[at(link)], corner, window, own)
                link = own.links[at(link), 1]
            if not is_first:
                _add_changes(corner, rows, planes.shape[1], out, width, own)
                continue
            link = own.heads[strip, column]
            while link:
                _add_claimed(own.links[at(link)], corner, planes.shape[1], own)
                link = own.links[at(link), 1]
            for y in range(rows):
                if corner[2] + LANES <= width:
                    store(out, (y * width,), load(own.claims, (y * LANES,)))
                    continue
                for x in range(width - corner[2]):
                    out[y * width + x] = own.claims[y * LANES + x]


@formula
def _span(centre: np.float32, reach: np.float32, length: int) -> tuple[int, int]:
    """The first and the last position in a window."""
    return max(int(np.ceil(centre - reach)), 0), min(int(np.floor(centre + reach)), length - 1)


@formula
def _list_centres(extent: Point, centres: np.ndarray, reaches: np.ndarray, own: _Share) -> None:
    """Each block's list has its labels in falling order."""
    (depth, height, width), heads, found = extent, own.heads, 0
    heads[:] = 0
    for label in range(1, len(centres)):
        front, back = _span(centres[at(label), 0], reaches[0], depth)
        top, bottom = _span(centres[at(label), 1], reaches[1], height)
        for z in range(front, back + 1):
            origin = z * -(-height // _ROWS) - own.first
            stop = min(bottom // _ROWS + 1, len(heads) - origin)
            for strip in range(max(top // _ROWS, -origin), stop):
                rows = max(top - strip * _ROWS, 0), min(bottom + 1 - strip * _ROWS, _ROWS)
                left, right = _span(centres[at(label), 2], reaches[2], width)
                for column in range(left // LANES, right // LANES + 1):
                    found += 1
                    link, block = own.links[at(found)], (at(origin + strip), at(column))
                    link[0], link[1], (link[2], link[3]) = label, heads[block], rows
                    heads[block] = found


@formula
def _load_block(
    planes: np.ndarray, left: int, labels: np.ndarray, width: int, unreached: int, own: _Share
) -> None:
    """A masked pixel is too near to be claimed. The processor cannot foresee this many rows."""
    none = repeat(np.int32(0))
    for y in range(len(planes)):
        place, masked = y * LANES, load(planes, (y, 0, left)) == repeat(np.int16(MASKED))
        store(own.block, (place,), where(masked, repeat(-_FAR), repeat(_FAR)))
        store(own.claims, (place,), where(masked, none, repeat(np.int32(unreached))))
        store(own.claims, (place + _BLOCK,), where(masked, none, load(labels, (y * width,))))
        prefetch(labels, (y * width + 2 * LANES,))
    for band in range(planes.shape[1]):
        for y in range(len(planes)):
            place = (1 + band) * _BLOCK + y * LANES
            store(own.block, (place,), floats(load(planes, (y, band, left))))
            prefetch(planes, (y, band, left + 2 * LANES))


@formula
def _compete(
    centres: np.ndarray, link: np.ndarray, corner: Point, window: np.ndarray, own: _Share
) -> None:
    """Let one centre claim the pixels of a block that it is the nearest to so far."""
    centre, scales, block = centres[at(link[0])], window[1], own.block
    label, step, colour = repeat(link[0]), repeat(scales[1]), centre[COLOUR:]
    lightness, a, b = repeat(colour[0]), repeat(colour[1]), repeat(colour[2])
    deep = (np.float32(corner[0]) - centre[0]) * scales[0]
    down = repeat((np.float32(corner[1] + link[2]) - centre[1]) * scales[1])
    offsets = load(_OFFSETS, (0,)) + repeat(np.float32(corner[2]) - centre[2])
    across, outside = offsets * repeat(scales[2]), repeat(window[0, 2] ** 2) < offsets * offsets
    base = where(outside, repeat(_FAR), across * across + repeat(deep**2))
    place, stop = link[2] * LANES, link[3] * LANES
    while place < stop:  # A range is unrolled, and its remainder mispredicted.
        one = load(block, (place + _BLOCK,)) - lightness
        two = load(block, (place + 2 * _BLOCK,)) - a
        three = load(block, (place + 3 * _BLOCK,)) - b
        distance = base + down * down + one * one + two * two + three * three
        for band in range(3, len(colour)):
            gap = load(block, (place + (1 + band) * _BLOCK,)) - repeat(colour[at(band)])
            distance = distance + gap * gap
        old = load(block, (place,))
        # Labels fall, so a minimum serves. A conditional store is far slower on some processors.
        claim = where(distance < old, label, repeat(np.int32(len(centres))))
        store(own.claims, (place,), minimum(claim, load(own.claims, (place,))))
        store(block, (place,), where(distance < old, distance, old))
        down, place = down + step, place + LANES


@formula
def _add_claimed(link: np.ndarray, corner: Point, bands: int, own: _Share) -> None:
    """Sum the pixels that one centre has in a block. float32 holds such sums exactly."""
    sums, label = own.sums[at(link[0])], repeat(link[0])
    for band in range(0, bands, 3):
        sizes = heights = one = two = three = repeat(_ZERO)
        for place in range(link[2] * LANES, link[3] * LANES, LANES):
            claimed = where(load(own.claims, (place,)) == label, repeat(_ONE), repeat(_ZERO))
            sizes = sizes + claimed
            heights = heights + sizes  # Above the stop row.
            one = one + claimed * load(own.block, (place + (band + 1) * _BLOCK,))
            two = two + claimed * load(own.block, (place + (band + 2) * _BLOCK,))
            three = three + claimed * load(own.block, (place + (band + 3) * _BLOCK,))
        for index, values in enumerate((total(one), total(two), total(three))):
            sums[at(1 + COLOUR + band + index)] += int(values)
        if band == 0:
            size = int(total(sizes))
            sums[0] += size
            sums[1] += size * corner[0]
            sums[2] += size * (corner[1] + link[3]) - int(total(heights))
            sums[3] += size * corner[2] + int(total(sizes * load(_OFFSETS, (0,))))


@formula
def _add_changes(
    corner: Point, rows: int, bands: int, labels: np.ndarray, width: int, own: _Share
) -> None:
    """Move each pixel of a block that has a new label from one row of sums to the other."""
    found = index = 0
    for y in range(rows):
        same = load(own.claims, (y * LANES,)) == load(own.claims, (y * LANES + _BLOCK,))
        own.changed[at(found)] = y << LANES | bits(same) ^ _ALL_LANES
        found += bits(same) != _ALL_LANES
    while index < found:  # One loop for all the rows has only one end to mispredict.
        lanes = own.changed[at(index)]
        y, x, rest = lanes >> LANES, trailing_zeros(lanes), lanes & (lanes - 1)
        own.changed[at(index)] = rest
        index += rest & _ALL_LANES == 0
        place = y * LANES + x
        new = own.claims[at(place)]
        winner, loser = own.sums[at(new)], own.sums[at(own.claims[at(place + _BLOCK)])]
        labels[at(y * width + x)] = new
        for column, value in enumerate((1, corner[0], corner[1] + y, corner[2] + x)):
            winner[column] += value
            loser[column] -= value
        for group in range(0, bands, 3):
            for band in range(group, group + 3):
                value = int(own.block[at(place + (1 + band) * _BLOCK)])
                winner[at(1 + COLOUR + band)] += value
                loser[at(1 + COLOUR + band)] -= value


@kernel
def _move(sums: np.ndarray, centres: np.ndarray) -> None:
    """Move each centre that has pixels to their mean. Other threads' sums stay in their caches."""
    for label in range(1, len(centres)):
        size = _of_all(sums, label, 0)
        for column in range(centres.shape[1] if size else 0):
            centres[label, column] = _of_all(sums, label, column + 1) * (1 / size)


@formula
def _of_all(sums: np.ndarray, label: int, column: int) -> int:
    found = sums[0, label, column]
    for other in range(1, len(sums)):
        found += sums[other, label, column]
    return int(found)
