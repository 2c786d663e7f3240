"""Other tools, each from an array as wavecut would take it."""

import json
import math
from pathlib import Path

import cv2
import higra
import numpy as np
import rasterio.features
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


def _columns(image, labels):
    return labels.ravel().astype(np.intp), image.reshape(labels.size, -1).T


def _sides(array, ndim):
    """For each axis, the pixels before and after each side."""
    return [
        (array[(*[np.s_[:]] * n, np.s_[:-1])], array[(*[np.s_[:]] * n, np.s_[1:])])
        for n in range(ndim)
    ]


def numpy_graph(image, labels):
    keys = [
        np.minimum(one, other)[apart].astype(np.int64) << 32 | np.maximum(one, other)[apart]
        for one, other in _sides(labels, labels.ndim)
        for apart in [one != other]
    ]
    return np.unique(np.concatenate(keys), return_counts=True), numpy_pool(image, labels)


def numpy_intensity(image, labels):
    (flat, bands), found = _columns(image, labels), []
    for band in bands.astype(float, order="C"):
        least, most = (np.full(labels.max() + 1, each) for each in (band.max(), band.min()))
        np.minimum.at(least, flat, band)
        np.maximum.at(most, flat, band)
        found.append((least, most, np.bincount(flat, band**2)))
    return found


def skimage_shape(_, labels):
    names = "area", "bbox", "centroid", "axis_major_length", "axis_minor_length"
    return measure.regionprops_table(labels, properties=names + ("perimeter",) * (labels.ndim == 2))


def numpy_quantiles(image, labels):
    """Of whole numbers below 65,536, without interpolating."""
    flat, bands = _columns(image, labels)
    sizes = np.bincount(flat)[1:, None]
    ranks = np.intp(sizes.cumsum(0) - sizes * [0.9, 0.75, 0.5, 0.25, 0.1])
    return [np.sort(flat << 16 | band)[ranks] & 65535 for band in bands]


def numpy_texture(image, labels):
    sides = zip(_sides(labels, labels.ndim), _sides(image.astype("f4"), labels.ndim), strict=True)
    return [
        numpy_sums(abs(one - other), own * (own == beside)) for (own, beside), (one, other) in sides
    ]


def numpy_sums(image, labels):
    flat, bands = _columns(image, labels)
    return np.bincount(flat), [np.bincount(flat, band) for band in bands]


def numpy_vote(marks, labels):
    marked, kinds = marks > 0, int(marks.max()) + 1
    counts = np.bincount(labels[marked] * kinds + marks[marked], None, (labels.max() + 1) * kinds)
    return counts.reshape(-1, kinds).argmax(axis=1)[1:]


def numpy_paint(values, labels):
    return np.concatenate([values[:1], values]).take(labels, axis=0)


def numpy_variation(image, labels):
    known = ~np.isnan(image[..., 0])
    values = image[known]
    sizes, sums = numpy_sums(values, labels[known])
    between = (np.square(sums) / sizes.clip(1)).sum() - np.square(np.sum(sums, 1)).sum() / len(
        values
    )
    return between / values.var(axis=0).sum() / len(values)


def higra_cut(tree, altitudes, count, least):
    tree, altitudes = higra.filter_small_nodes_from_tree(tree, altitudes, least)
    return higra.labelisation_horizontal_cut_from_num_regions(tree, altitudes, count, "at_most")


def rasterio_polygons(labels):
    return [geometry for geometry, _ in rasterio.features.shapes(labels)]


def json_polygons(path, labels):
    features = [
        {"type": "Feature", "properties": {"label": label}, "geometry": geometry}
        for geometry, label in rasterio.features.shapes(labels)
    ]
    Path(path).write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def pyogrio_polygons(path, labels):
    import pyogrio.raw
    import shapely

    geometries, ids = zip(*rasterio.features.shapes(labels), strict=True)
    wkb = shapely.to_wkb(list(map(shapely.geometry.shape, geometries)))
    Path(path).unlink(missing_ok=True)
    pyogrio.raw.write(
        path, wkb, [np.array(ids)], ["label"], geometry_type="Polygon", crs="EPSG:3857"
    )


def skimage_known_voi(labels, ground_truth):
    return metrics.variation_of_information(ground_truth.compressed(), labels[~ground_truth.mask])


def skimage_known_overlaps(labels, ground_truth):
    return metrics.contingency_table(ground_truth.compressed(), labels[~ground_truth.mask])


def _torch_rows(labels):
    import torch

    count = int(labels.max())
    return (labels - 1 + count * torch.arange(len(labels))[:, None, None]).flatten(), count


def torch_pool(features, labels):
    import torch

    if features.shape[2:] != labels.shape[1:]:
        features = torch.nn.functional.interpolate(features, labels.shape[1:])
    (rows, count), pixels = _torch_rows(labels), features.movedim(1, -1).flatten(0, -2)
    sums = pixels.new_zeros(len(labels) * count, pixels.shape[1]).index_add(0, rows, pixels)
    return sums / rows.bincount()[:, None]


def torch_unpool(values, labels):
    rows = values.flatten(0, 1).index_select(0, _torch_rows(labels)[0])
    return rows.unflatten(0, labels.shape).movedim(-1, 1)
