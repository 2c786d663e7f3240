"""`wavecut.torch` against PyTorch Geometric, scikit-image and the region graph."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_partition, patches
from skimage import graph as skimage_graph
from skimage import segmentation

import wavecut

torch = pytest.importorskip("torch")
transforms = pytest.importorskip("torch_geometric.transforms")

from wavecut.torch import ToSuperpixels, pool, unpool  # noqa: E402

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture
def thumbnail(photo):
    return photo[::5, ::6]


def tensor_of(image):
    return torch.tensor(np.atleast_3d(image)).permute(2, 0, 1).contiguous() / 255


KINDS = {
    "colour": lambda image: image,
    "grey": lambda image: image[:1],
    "five bands": lambda image: torch.cat([image, image[:2] ** 2]),
    "normalised": lambda image: (image - 0.45) / 0.22,
    "double": lambda image: image.double(),
    "flat": torch.zeros_like,
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_fields_are_those_of_to_slic_for_the_same_labels(thumbnail, kind, monkeypatch):
    image = KINDS[kind](tensor_of(thumbnail))
    ours = ToSuperpixels(True, True, n_segments=75)(image)
    seg = ours.seg[0].numpy()
    assert_partition(np.int32(seg + 1), 75)
    monkeypatch.setattr(segmentation, "slic", lambda *_, **__: seg)
    theirs = transforms.ToSLIC(True, True)(image)
    assert set(ours.keys()) == {*theirs.keys(), "edge_index"}
    for name, expected in theirs.items():
        torch.testing.assert_close(ours[name], expected)
    touching = skimage_graph.RAG(seg, connectivity=1).to_directed().edges
    assert ours.edge_index.T.tolist() == sorted(map(list, touching))
    assert ours.validate()
    assert ours.edge_index.dtype == torch.int64


@pytest.mark.parametrize("options", [{}, {"compactness": 40}])
@pytest.mark.parametrize("bands", [slice(None), 0])
def test_a_tensor_gets_the_labels_of_its_bytes(thumbnail, bands, options):
    image = thumbnail[..., bands].copy()
    image[0, 0], image[0, 1] = 0, 255  # Floats are stretched over their own range.
    data = ToSuperpixels(add_seg=True, **options)(tensor_of(image))
    assert np.array_equal(data.seg[0] + 1, wavecut.superpixels(image, 100, **options))


def test_a_dim_image_with_a_bright_spot_is_not_rounded_away(thumbnail):
    image = tensor_of(thumbnail) / 2000
    image[:, 3, 3] = 1
    expected = wavecut.superpixels(image, 100, channel_axis=0)
    assert np.array_equal(ToSuperpixels(add_seg=True)(image).seg[0] + 1, expected)


@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
def test_masked_pixels_belong_to_no_node(thumbnail, bad):
    image, shown = tensor_of(thumbnail), np.ones(thumbnail.shape[:2], bool)
    shown[5:12, 7:20] = False
    image[:, ~shown] = 0 if bad is None else bad
    data = ToSuperpixels(add_seg=True, mask=shown if bad is None else None)(image)
    assert np.array_equal(data.seg[0] >= 0, shown)
    torch.testing.assert_close(data.x, pool(image, data.seg[0] + 1))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.bfloat16])
def test_other_types_and_devices(thumbnail, dtype, device):
    image = (tensor_of(thumbnail) * 255).to(device, dtype)
    data = ToSuperpixels(add_seg=True)(image)
    assert {value.device for _, value in data.items()} == {image.device}
    torch.testing.assert_close(data.x, pool(image, data.seg[0] + 1))


def test_the_keywords(thumbnail, caplog):
    image = tensor_of(thumbnail)
    slic_like = ToSuperpixels(n_segments=9, sigma=0, max_num_iter=5, convert2lab=False)
    assert "no use for max_num_iter, sigma" in caplog.text
    assert torch.equal(slic_like(image).x, ToSuperpixels(n_segments=9, color=False)(image).x)
    assert torch.equal(pickle.loads(pickle.dumps(slic_like))(image).x, slic_like(image).x)
    assert "n_segments=9" in repr(slic_like)  # A data set notices a changed transform by this.
    assert ToSuperpixels(size=100)(image).num_nodes == 20
    assert ToSuperpixels()(image[:, :3, :4]).num_nodes == 12
    assert ToSuperpixels(n_segments=1)(image).edge_index.shape == (2, 0)
    with pytest.raises(TypeError, match="no keyword 'segments'"):
        ToSuperpixels(segments=5)
    with pytest.raises(ValueError, match="one tensor of shape"):
        ToSuperpixels()(image[None])
    with pytest.raises(ValueError, match="channels were last"):
        ToSuperpixels()(image.permute(1, 2, 0))


def batch_of_labels(shape):
    """The images differ in their counts, and one has a gap and masked pixels."""
    labels = np.stack([patches(shape, count, count) for count in (3, 6, 5)])
    return np.where((labels == 2) & (np.arange(3) == 1).reshape(3, *[1] * len(shape)), 0, labels)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("shape", "grid"), [((20, 31), (20, 31)), ((20, 31), (7, 4)), ((6, 9, 8), (3, 9, 5))]
)
def test_pool_and_unpool_agree_with_the_region_graph(shape, grid, device):
    labels = batch_of_labels(shape)
    features = torch.tensor(np.random.default_rng(0).normal(size=(3, 2, *grid)), device=device)
    pooled = pool(features, labels)
    painted = unpool(pooled, labels)
    assert pooled.device == painted.device == features.device
    for own, map_, rows, picture in zip(labels, features, pooled.cpu(), painted.cpu(), strict=True):
        graph = wavecut.region_graph(own[..., None], own, channel_axis=len(shape))
        expected = np.zeros((6, 2))
        expected[graph.ids - 1] = graph.pool(map_, channel_axis=0)
        assert np.allclose(rows, expected)
        assert np.allclose(picture.movedim(0, -1), graph.paint(expected[graph.ids - 1]))


@pytest.mark.parametrize("reduce", ["mean", "sum", "max"])
def test_reductions_and_their_gradients(reduce):
    labels = torch.tensor(batch_of_labels((5, 6)))
    values = np.random.default_rng(0).normal(-3, size=(3, 2, 5, 6))
    features = torch.tensor(values, requires_grad=True)
    expected = getattr(np, reduce)(values[1][:, labels[1] == 3], axis=1)
    assert np.allclose(pool(features, labels, reduce)[1, 2].detach(), expected)
    assert torch.autograd.gradcheck(lambda each: pool(each, labels, reduce), features)
    assert torch.autograd.gradcheck(lambda each: pool(each[..., :2, :3], labels, reduce), features)
    small = features[..., :2, :3]
    stretched = torch.nn.functional.interpolate(small, (5, 6), mode="nearest-exact")
    torch.testing.assert_close(pool(small, labels, reduce), pool(stretched, labels, reduce))


def test_a_maximum_of_zero_gets_its_whole_gradient():
    features = torch.tensor([[[0.0, -1.0, -2.0]]], requires_grad=True)
    pooled = pool(features, np.array([[1, 1, 3]], ">u2"), "max")
    pooled.sum().backward()
    assert (pooled.tolist(), features.grad.tolist()) == ([[0], [0], [-2]], [[[1, 0, 1]]])


def test_one_masked_image_of_a_pooled_batch_is_unpooled():
    labels = torch.tensor([[[1, 2, 3]], [[0, 1, 2]]])
    pooled = pool(torch.ones(2, 1, 1, 3), labels)
    assert unpool(pooled[1], labels[1]).tolist() == [[[0, 1, 1]]]


def test_a_loader_s_graphs_of_different_sizes_go_back_to_pixels(thumbnail):
    from torch_geometric.loader import DataLoader
    from torch_geometric.utils import to_dense_batch

    image = tensor_of(thumbnail)
    graphs = [ToSuperpixels(True, True, n_segments=count)(image) for count in (9, 30)]
    (batch,) = DataLoader(graphs, 2)
    nodes, labels = to_dense_batch(batch.x, batch.batch)[0], batch.seg + 1
    torch.testing.assert_close(unpool(nodes, labels), unpool(pool(batch.img, labels), labels))


def test_the_gradient_of_unpool():
    values = torch.rand(3, 6, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda each: unpool(each, batch_of_labels((5, 6))), values)


def test_sums_of_half_floats_do_not_stall():
    pooled = pool(torch.full((1, 200, 200), 3, dtype=torch.bfloat16), np.ones((200, 200), "u2"))
    assert (pooled.dtype, pooled.tolist()) == (torch.bfloat16, [[3]])


@pytest.mark.parametrize(
    ("function", "shape", "labels", "message"),
    [
        (pool, (2, 3, 1, 2), [[[1, 2]]], "do not fit"),
        (pool, (1, 2, 3), [[1, 2]], "do not fit"),
        (pool, (3, 1, 2), [[1, -1]], "negative"),
        (pool, (3, 1, 2), [[1.0, 2.0]], "integers"),
        (pool, (3, 1, 2), [[1, 10**12]], "close the gaps"),
        (unpool, (1, 3), [[1, 2]], "each of 2 labels"),
        (unpool, (2, 3), [[0, 1]], "count from 0"),
    ],
)
def test_bad_input(function, shape, labels, message):
    with pytest.raises(ValueError, match=message):
        function(torch.ones(shape), labels)


def test_the_recipe_for_video_keeps_labels_in_place(photo):
    page, names = (Path(__file__).parents[1] / "docs/video.md").read_text(), {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1], names)
    rng = np.random.default_rng(0)
    frames = [np.uint8(rng.normal(photo[:, n : n + 280], 3).clip(0, 255)) for n in range(12)]
    labels = np.array(list(names["steady_superpixels"](frames, 100)))
    assert_partition(labels[-1], 100)
    assert (labels[:-1, :, 1:] == labels[1:, :, :-1]).mean() > 0.9
