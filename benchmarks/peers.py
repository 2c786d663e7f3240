"""Other tools, each from an array as wavecut would take it."""

import math

import cv2
import higra
import numpy as np
from fast_slic.avx2 import SlicAvx2
from scipy import ndimage
from skimage import graph, measure, metrics, segmentation

cv2.setNumThreads(1)
higra.set_num_threads(1)


def fast_slic(image, count, threads=1):
    image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image
    image = image if image.dtype == np.uint8 else cv2.convertScaleAbs(image, alpha=255)
    return SlicAvx2(num_components=count, compactness=20, num_threads=threads).iterate(image)


def skimage_slic(image, count, compactness=20, **options):
    return segmentation.slic(image, count, compactness, **options)


def skimage_ncut(image, count):
    labels = skimage_slic(image, count)
    return graph.cut_normalized(
        labels, graph.rag_mean_color(image, labels, mode="similarity"), rng=0
    )


def _lab(image):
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


def fast_slic_each(images, count):
    return [fast_slic(image, count) for image in images]


def opencv_bands(image, count):
    size = round(math.sqrt(image[..., 0].size / count))
    slic = cv2.ximgproc.createSuperpixelSLIC(image, cv2.ximgproc.SLIC, size, 800)
    slic.iterate()
    slic.enforceLabelConnectivity()
    return slic.getLabels()


def opencv_watershed(image, seeds):
    markers = np.zeros(image.shape[:2], np.int32)
    markers[tuple(seeds.T)] = np.arange(len(seeds)) + 1
    return cv2.watershed(image, markers)


def compact_watershed(image, count):
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) / np.float32(1020)
    gradient = np.hypot(cv2.Sobel(grey, -1, 0, 1), cv2.Sobel(grey, -1, 1, 0))
    return segmentation.watershed(gradient, count, compactness=0.002)


def opencv_felzenszwalb(image):
    least = max(image[..., 0].size // 400, 20)
    return cv2.ximgproc.segmentation.createGraphSegmentation(0.8, 500, least).processImage(image)


def higra_regions(volume):
    grid = higra.get_nd_regular_graph(
        volume.shape, higra.mask_2_neighbours(ndimage.generate_binary_structure(3, 1))
    )
    weights = higra.weight_graph(grid, volume, higra.WeightFunction.L1)
    tree = higra.watershed_hierarchy_by_area(grid, weights)
    return higra.labelisation_horizontal_cut_from_num_regions(*tree, 20)


def higra_tree(image, labels):
    rag, means = higra_graph(image, labels)
    weights = higra.weight_graph(rag, means, higra.WeightFunction.L2)
    return higra.watershed_hierarchy_by_area(rag, weights)


def numpy_pool(features, labels):
    flat = labels.ravel().astype(np.intp)
    sums = [np.bincount(flat, band) for band in features.reshape(len(flat), -1).T]
    return np.transpose(sums)[1:] / np.bincount(flat)[1:, None]


def numpy_overlay(image, labels):
    picture = image.copy()
    picture[:-1][labels[:-1] != labels[1:]] = 255, 235, 0
    picture[:, :-1][labels[:, :-1] != labels[:, 1:]] = 255, 235, 0
    return picture


def skimage_sweep(cuts, ground_truth):
    return [metrics.variation_of_information(ground_truth, cut) for cut in cuts]


def skimage_scores(labels, ground_truth):
    """ASA and boundary recall."""
    drawn, true = (segmentation.find_boundaries(each) for each in (labels, ground_truth))
    asa = metrics.contingency_table(labels, ground_truth).max(axis=1).sum() / labels.size
    return asa, ndimage.binary_dilation(drawn, iterations=2)[true].mean()


def skimage_compactness(labels):
    return measure.regionprops_table(labels, properties=("area", "perimeter"))


def opencv_write(path, labels):
    cv2.imwrite(path, labels.astype(np.uint16))
