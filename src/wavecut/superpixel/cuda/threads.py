"""How a kernel's threads share its work: by blocks, or by a group of blocks for each image.

Every loop strides over its items, so a kernel is right with any number of blocks and threads. Threads
combine only integers and minima, whose order does not matter: that makes results repeatable.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from wavecut.core.jit import Whole, formula
from wavecut.superpixel.cuda.runtime import MOST_BLOCKS, Kernel, cuda, cupy

#: A group has a block for this many pixels.
PIXELS_PER_BLOCK = 1024


class Group(NamedTuple):
    """What the blocks of each image's group share. It is empty if they are one."""

    arrivals: np.ndarray  #: (images,): how often a block has reached a barrier
    totals: np.ndarray  #: (images, blocks)


class ImageKernel(Kernel):
    """`kernel(images, pixels, *arguments)` passes a `Group` first, whose barriers order its loops.

    A few large images share out the whole device, and many or small ones get a block each.
    """

    threads = 512

    def __call__(self, images: int, pixels: int, *arguments: Any) -> None:
        spare = _multiprocessors(cupy.cuda.runtime.getDevice()) // images
        blocks = max(min(spare, pixels // PIXELS_PER_BLOCK), 1)
        rows = images * (blocks > 1)
        group = Group(cupy.zeros(rows, np.int64), cupy.empty((rows, blocks), np.int64))
        self.launch((blocks, min(images, MOST_BLOCKS)), (group, *arguments), together=blocks > 1)


@functools.cache
def _multiprocessors(device: int) -> int:
    """Each can hold a block, so this many can run together."""
    return cupy.cuda.Device(device).attributes["MultiProcessorCount"]


@formula
def block_range(count: int) -> range:
    """This block's items."""
    return range(cuda.blockIdx.x, count, cuda.gridDim.x)


@formula
def thread_range(count: Whole) -> range:
    """This thread's part of its block's items."""
    return range(cuda.threadIdx.x, count, cuda.blockDim.x)


@formula
def image_range(count: int) -> range:
    """This group's images."""
    return range(cuda.blockIdx.y, count, cuda.gridDim.y)


@formula
def _rank() -> tuple[int, int]:
    """Which of its group's threads this is, and of how many."""
    return cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x, cuda.gridDim.x * cuda.blockDim.x


@formula
def group_range(count: Whole) -> range:
    """This thread's part of its group's items."""
    rank, threads = _rank()
    return range(rank, count, threads)


@formula
def _chunk(count: int, rank: int, threads: int) -> range:
    share = (count + threads - 1) // threads
    return range(rank * share, min((rank + 1) * share, count))


@formula
def thread_chunk(count: int) -> range:
    """As `thread_range`, but consecutive, and after those of the threads before."""
    return _chunk(count, cuda.threadIdx.x, cuda.blockDim.x)


@formula
def group_chunk(count: int) -> range:
    """The same for `group_range`."""
    rank, threads = _rank()
    return _chunk(count, rank, threads)


@formula
def wait_for(group: Group) -> None:
    """A barrier for all the group's threads, after which they see what each has written."""
    cuda.syncthreads()
    blocks, image = cuda.gridDim.x, cuda.blockIdx.y
    if blocks > 1:
        if cuda.threadIdx.x == 0:
            cuda.threadfence()
            due = (cuda.atomic.add(group.arrivals, image, 1) // blocks + 1) * blocks
            while cuda.atomic.add(group.arrivals, image, 0) < due:
                pass
            cuda.threadfence()
        cuda.syncthreads()


@formula
def block_sums(value: Whole) -> tuple[int, int]:
    """The sum of the earlier threads' values, and of all. Every thread of the block must call it."""
    shared = cuda.shared.array(0, np.int64)  # What the launch provides.
    thread, step = cuda.threadIdx.x, 1
    shared[thread] = value
    cuda.syncthreads()
    while step < cuda.blockDim.x:
        earlier = shared[thread - step] if thread >= step else 0
        cuda.syncthreads()
        shared[thread] += earlier
        cuda.syncthreads()
        step *= 2
    sums = shared[thread] - value, shared[cuda.blockDim.x - 1]
    cuda.syncthreads()
    return sums


@formula
def group_sums(group: Group, value: Whole) -> tuple[int, int]:
    """As `block_sums`, for the group. It must `wait_for` itself between two of these."""
    earlier, total = block_sums(value)
    if cuda.gridDim.x > 1:
        totals = group.totals[cuda.blockIdx.y]
        if cuda.threadIdx.x == 0:
            totals[cuda.blockIdx.x] = total
        wait_for(group)
        total = 0
        for block in range(cuda.gridDim.x):
            earlier += totals[block] if block < cuda.blockIdx.x else 0
            total += totals[block]
    return earlier, total
