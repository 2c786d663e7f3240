"""Other tools, each from a uint8 RGB array to labels."""

import math

import cv2
import higra
from fast_slic.avx2 import SlicAvx2
from skimage import graph, segmentation


def fast_slic(image, count, threads=1):
    return SlicAvx2(num_components=count, compactness=20, num_threads=threads).iterate(image)


def skimage_slic(image, count, compactness=20, **options):
    return segmentation.slic(image, count, compactness, **options)


def skimage_ncut(image, count):
    labels = skimage_slic(image, count)
    return graph.cut_normalized(
        labels, graph.rag_mean_color(image, labels, mode="similarity"), rng=0
    )


def _lab(image):
    cv2.setNumThreads(1)
    return cv2.cvtColor(image, cv2.COLOR_RGB2Lab)


def opencv_slic(image, count):
    size = round(math.sqrt(image[..., 0].size / count))
    slic = cv2.ximgproc.createSuperpixelSLIC(_lab(image), cv2.ximgproc.SLIC, size, 20)
    slic.iterate()
    slic.enforceLabelConnectivity()
    return slic.getLabels()


def opencv_seeds(image, count):
    seeds = cv2.ximgproc.createSuperpixelSEEDS(*image.shape[1::-1], 3, count, 4)
    seeds.iterate(_lab(image))
    return seeds.getLabels()


def opencv_scan(image, count):
    scan = cv2.ximgproc.createScanSegment(*image.shape[1::-1], count, 1, True)
    scan.iterate(_lab(image))
    return scan.getLabels() + 1  # It leaves some pixels at -1.


def higra_graph(image, labels):
    rag = higra.make_region_adjacency_graph_from_labelisation(
        higra.get_4_adjacency_graph(labels.shape), labels
    )
    return rag, higra.rag_accumulate_on_vertices(
        rag, higra.Accumulators.mean, image.astype("float32")
    )
