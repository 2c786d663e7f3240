"""The calls that take labels, on small and large inputs, beside the fastest peer. One thread."""

import tempfile
from functools import partial

import numpy as np
import peers
from board import row
from inputs import resized, untuned
from timing import table

import wavecut
from wavecut import metrics

_COUNTS = [
    *(("28x28", 75), ("VGA", 400), ("VGA", 20_000), ("4 MP", 10_000), ("4 MP", 200_000)),
    *(("8 bands", 10_000), ("volume", 10_000)),
]


def _cases(data, rows, skipped=()):
    """`rows` for each input, which takes its name, the image with a last axis of bands, and labels."""
    images = {name: image for name, (image, _) in untuned(data).items()}
    images |= {"4 MP": resized(images["12 MP"], 2000, 2000), "volume": images["volume"][..., None]}
    found = []
    for name, count in _COUNTS:
        if name not in skipped:
            labels = wavecut.superpixels(images[name], count, channel_axis=-1)
            found += rows(f"{name}, K = {count}", images[name], labels)
    return found


def _sparse(labels, share, highest):
    """Random marks from 1 to `highest` on a share of 4x4 squares, and 0 elsewhere."""
    rng, coarse = np.random.default_rng(0), [-(-side // 4) for side in labels.shape]
    marks = rng.integers(1, highest + 1, coarse) * (rng.random(coarse) < share)
    return np.uint8(marks[np.ix_(*(np.arange(side) // 4 for side in labels.shape))])


def _table_rows(name, image, labels):
    measure = partial(wavecut.region_graph, image, labels, channel_axis=-1)
    graph = measure()
    yield row("region_graph", name, measure, partial(peers.numpy_graph, image, labels))
    for group, peer in (
        ("intensity", peers.numpy_intensity),
        ("shape", peers.skimage_shape),
        ("quantiles", peers.numpy_quantiles),
        ("texture", peers.numpy_texture),
        ("context", None),
    ):
        # scikit-image takes a millisecond for every few regions.
        others = [] if peer is None or (group == "shape" and len(graph.ids) > 10_000) else [peer]
        yield row(
            group,
            name,
            partial(graph.table, group),
            *(partial(each, image, labels) for each in others),
        )
    for call, share in (("vote, few marks", 0.01), ("vote, all marked", 1)):
        marks = _sparse(labels, share, 5)
        yield row(call, name, partial(graph.vote, marks), partial(peers.numpy_vote, marks, labels))
    for call, values in (
        ("paint, means", graph.means),
        ("paint, classes", np.uint8(graph.ids % 5)),
    ):
        yield row(
            call, name, partial(graph.paint, values), partial(peers.numpy_paint, values, labels)
        )


def tables_by_size(data):
    table("Graphs and tables", _cases(data, _table_rows))


def _cut_rows(name, image, labels):
    tree, size = wavecut.hierarchy(image, "ward", labels=labels), 10 * labels.size // labels.max()
    theirs = partial(
        peers.higra_cut, *peers.higra_tree(image, labels), labels.size // size, size // 4
    )
    yield row("cut(size, min_size)", name, partial(tree.cut, size=size, min_size=size // 4), theirs)


def cuts_by_size(data):
    table("Cuts", _cases(data, _cut_rows, ["volume"]))


def _polygon_rows(name, _, labels):
    yield row(
        "polygons",
        name,
        partial(wavecut.polygons, labels),
        partial(peers.rasterio_polygons, labels),
    )
    yield row(
        "polygons, simplify=1",
        name,
        partial(wavecut.polygons, labels, simplify=1),
        partial(peers.rasterio_polygons, labels),
    )
    with tempfile.TemporaryDirectory() as folder:
        for suffix, peer in (("geojson", peers.json_polygons), ("gpkg", peers.pyogrio_polygons)):
            ours = partial(wavecut.write_polygons, f"{folder}/a.{suffix}", labels)
            yield row(
                f"write_polygons, .{suffix}",
                name,
                ours,
                partial(peer, f"{folder}/b.{suffix}", labels),
            )


def polygons_by_size(data):
    table("Polygons", _cases(data, _polygon_rows, ["8 bands", "volume"]))


def _void_rows(name, image, labels):
    true = wavecut.superpixels(image, 12, channel_axis=-1)
    void = _sparse(labels, 0.1, 1) > 0
    true, holed = np.ma.MaskedArray(true, void), np.where(void[..., None], np.float32("nan"), image)
    for score, peer in (
        (metrics.superpixel_scores, peers.skimage_scores),
        (metrics.region_scores, peers.skimage_known_voi),
        (metrics.object_scores, peers.skimage_known_overlaps),
    ):
        given = true.data if peer is peers.skimage_scores else true
        yield row(score.__name__, name, partial(score, labels, true), partial(peer, labels, given))
    ours = partial(metrics.explained_variation, labels, holed, channel_axis=-1)
    yield row("explained_variation", name, ours, partial(peers.numpy_variation, holed, labels))


def void_scores(data):
    """A tenth of the pixels are void in the ground truth, or NaN in the image."""
    table("Scores with void pixels", _cases(data, _void_rows))


def pooling(data):
    """Forwards and backwards, beside PyTorch's own `index_add` and indexing."""
    import torch

    from wavecut.torch import pool, unpool

    def trained(function, inputs, *others):
        result = function(inputs, *others)
        return torch.autograd.grad(result, inputs, result.detach())

    torch.set_num_threads(1)
    rows, photo = [], untuned(data)["VGA"][0]
    for batch, channels, side, cells, count in (
        (1, 3, 32, 32, 75),
        (128, 64, 32, 32, 75),
        (8, 64, 224, 224, 500),
        (8, 384, 224, 16, 500),
        (1, 16, 2000, 2000, 10_000),
    ):
        labels = wavecut.superpixels(resized(photo, side, side), count)
        labels = torch.from_numpy(labels).expand(batch, -1, -1).contiguous()
        features = torch.rand(batch, channels, cells, cells, requires_grad=True)
        values = torch.rand(batch, count, channels, requires_grad=True)
        name = f"{batch}x{channels}x{cells}x{cells} on {side}x{side}"
        for ours, peer, given in (
            (pool, peers.torch_pool, features),
            (unpool, peers.torch_unpool, values),
        ):
            theirs = partial(trained, peer, given, labels)
            rows.append(
                row(ours.__name__, name, partial(trained, ours, given, labels), theirs)
                | {"peer": peer.__name__}
            )
    table("Pooling in PyTorch", rows)


def slic(data):
    """SLIC as published, beside fast-slic, and on two threads."""
    images = {name: image for name, (image, _) in untuned(data).items()}
    images |= {
        "64x64": resized(images["224x224"], 64, 64),
        "481x321": resized(images["VGA"], 481, 321),
        "1080p": resized(images["12 MP"], 1920, 1080),
    }
    rows = []
    for name, counts in {
        "28x28": (75,),
        "64x64": (100,),
        "224x224": (10, 200, 2000),
        "481x321": (100, 400),
        "VGA": (10, 400, 2000, 10_000),
        "noise": (400,),
        "1080p": (1000, 20_000),
        "12 MP": (2000, 30_000),
    }.items():
        for count in counts:
            run, peer = (
                partial(each, images[name], count) for each in (wavecut.slic, peers.fast_slic)
            )
            rows.append(row(f"K = {count}", name, partial(run, threads=1), peer))
            both = row("", name, partial(run, threads=2), partial(run, threads=1))
            rows[-1]["two threads against one"] = both["ratio"]
    table("SLIC", rows)
