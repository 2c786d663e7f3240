"""What a ground truth leaves out is masked when it is read, and counts in no score."""

import json
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import tifffile
from helpers import painted, patches
from PIL import Image
from scipy import io, ndimage
from skimage.segmentation import find_boundaries

import wavecut
from wavecut import metrics

CLASSES = patches((60, 80), 6) - 1
VOID = find_boundaries(CLASSES == 2) | (np.indices(CLASSES.shape).sum(axis=0) < 15)
VOC_COLOURS = np.zeros((256, 3), np.uint8)
VOC_COLOURS[1:6] = [128, 0, 0], [0, 128, 0], [128, 128, 0], [0, 0, 128], [128, 0, 128]
VOC_COLOURS[255] = 224, 224, 192


def marked(value, dtype):
    return np.where(VOID, value, CLASSES).astype(dtype)


def save_paletted(path, indices, colours=VOC_COLOURS):
    picture = Image.fromarray(indices)
    picture.putpalette(colours.ravel())
    picture.save(path)


def save_map(path, values, nodata, colours=None):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(
        path, "w", "GTiff", 80, 60, 1, dtype=values.dtype, nodata=nodata, **place
    ) as file:
        file.write(values, 1)
        if colours is not None:
            file.write_colormap(1, dict(enumerate(colours.tolist())))


BLACK_VOID = np.roll(VOC_COLOURS + np.uint8(7), 1, axis=0) * (np.arange(256) < 255)[:, None].astype(
    "u1"
)
WRITERS = {
    "grey.png": lambda path: Image.fromarray(marked(255, "u1")).save(path),
    "voc.png": lambda path: save_paletted(path, marked(255, "u1")),
    "voc.tif": lambda path: save_paletted(path, marked(255, "u1")),
    "black_void.png": lambda path: save_paletted(path, marked(255, "u1"), BLACK_VOID),
    "signed.tif": lambda path: tifffile.imwrite(path, marked(-1, "i2")),
    "signed.npy": lambda path: np.save(path, marked(-1, "i8")),
    "byte.npy": lambda path: np.save(path, marked(255, "i8")),
    "nan.npy": lambda path: np.save(path, marked(np.nan, "f4")),
    "byte.mat": lambda path: io.savemat(path, {"classes": marked(255, "u1")}),
    "nodata.tif": lambda path: save_map(path, marked(-9999, "i2"), -9999),
    "float.tif": lambda path: save_map(path, marked(-3.4e38, "f4"), -3.4e38),
    "palette_nodata.tif": lambda path: save_map(path, marked(9, "u1"), 9, VOC_COLOURS[::-1]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_what_a_file_leaves_out_is_masked(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert wavecut.read_labels(tmp_path / name).tolist() == np.ma.array(CLASSES, mask=VOID).tolist()


def test_voc_in_colours_has_its_void(tmp_path):
    Image.fromarray(VOC_COLOURS[marked(255, "u1")]).save(tmp_path / "a.png")
    assert np.array_equal(wavecut.read_labels(tmp_path / "a.png").mask, VOID)
    save_paletted(tmp_path / "only_void.png", np.uint8(255) * VOID)
    assert np.array_equal(wavecut.read_labels(tmp_path / "only_void.png").mask, VOID)


@pytest.mark.parametrize(
    ("values", "is_void"),
    [
        ([0, 255], False),
        ([0, 128, 255], False),
        ([0, 100, 200, 255], False),
        ([0, 51, 102, 153, 204, 255], False),
        ([0, 1, 254, 255], False),
        ([0, 1, 255, 256], False),
        ([0, 15, 255], True),
        ([2, 4, 149, 255], True),
    ],
)
def test_only_a_lone_255_above_class_numbers_is_the_void(tmp_path, values, is_void):
    np.save(tmp_path / "a.npy", [values])
    assert np.ma.is_masked(wavecut.read_labels(tmp_path / "a.npy")) == is_void


@pytest.mark.parametrize("suffix", [".png", ".tif", ".zarr"])
def test_a_lone_255_is_the_void_in_files_of_16_bits_too(tmp_path, suffix):
    if suffix == ".zarr":
        pytest.importorskip("zarr")
    save_map(tmp_path / "scene.tif", marked(9, "u1"), None)
    like = tmp_path / "scene.tif" if suffix == ".tif" else None
    wavecut.write_labels(tmp_path / f"a{suffix}", marked(255, "u1"), like=like)
    path, stored = tmp_path / f"a{suffix}", marked(255, "u1")
    assert wavecut.read_labels(path).tolist() == np.ma.masked_equal(stored, 255).tolist()
    assert wavecut.read_labels(path, ignore=()).tolist() == stored.tolist()
    wavecut.write_labels(path, counted := np.arange(256).repeat(4).reshape(32, 32))
    assert wavecut.read_labels(path).tolist() == counted.tolist()


def test_the_guess_is_said_once(tmp_path):
    WRITERS["grey.png"](tmp_path / "a.png")
    script = "import wavecut; [wavecut.read_labels('a.png') for _ in range(3)]"
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stderr.count("255") == 1


def test_ignore_names_labels_and_colours(tmp_path):
    save_paletted(path := tmp_path / "a.png", marked(255, "u1"))
    Image.fromarray(VOC_COLOURS[marked(255, "u1")]).save(tmp_path / "colours.png")
    for file, ignore, classes in (
        (path, 0, [0]),
        (path, np.array([1, 3]), [1, 3]),
        (path, ["#008000", 5], [2, 5]),
        (tmp_path / "colours.png", "#008000", [2]),
        (tmp_path / "colours.png", "#000000", [0]),
    ):
        assert np.array_equal(
            wavecut.read_labels(file, ignore).mask, VOID | np.isin(CLASSES, classes)
        )
    assert wavecut.read_labels(path, ignore=()).tolist() == marked(255, "u1").tolist()
    with pytest.raises(ValueError, match="not by 'sky'"):
        wavecut.read_labels(path, "sky")
    with pytest.raises(TypeError, match="whole number"):
        wavecut.read_labels(path, 1.5)


def test_another_negative_value_must_be_named(tmp_path):
    np.save(tmp_path / "a.npy", marked(-100, int))
    with pytest.raises(ValueError, match=r"-100.*ignore"):
        wavecut.read_labels(tmp_path / "a.npy")
    assert np.array_equal(wavecut.read_labels(tmp_path / "a.npy", -100).mask, VOID)


def test_coco_leaves_out_crowds_bare_boxes_and_named_categories(tmp_path):
    def columns(start, stop, **members):
        return {"image_id": 1, "segmentation": [[start, 0, stop, 0, stop, 1, start, 1]]} | members

    annotations = [
        columns(2, 3, category_id=1),
        columns(1, 4, iscrowd=1),
        columns(5, 6, category_id=2),
        columns(7, 8, segmentation=[], bbox=[7, 0, 1, 1]),
    ]
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": 1, "width": 8}],
        "categories": [{"id": 1, "name": "rice"}, {"id": 2, "name": "fork"}],
        "annotations": annotations,
    }
    (path := tmp_path / "a.json").write_text(json.dumps(document))
    assert wavecut.read_labels(path).tolist() == [[0, None, 1, None, 0, 2, 0, None]]
    assert wavecut.read_labels(path, "fork").tolist() == [[0, None, 1, None, 0, None, 0, None]]


def test_labelme_leaves_out_its_ignored_and_named_shapes(tmp_path):
    shapes = [
        {"label": label, "points": [[x, 0], [x, 0]], "shape_type": "rectangle"}
        for x, label in enumerate(["__ignore__", "rice", "fork"])
    ]
    document = {"imageHeight": 1, "imageWidth": 4, "shapes": shapes}
    (path := tmp_path / "a.json").write_text(json.dumps(document))
    assert wavecut.read_labels(path).tolist() == [[None, 1, 2, 0]]
    assert wavecut.read_labels(path, "fork").tolist() == [[None, 1, None, 0]]


def compared(labels, ground_truth):
    """Every score that compares the two."""
    own = ("count", "specks", "compactness", "density")
    superpixel = metrics.superpixel_scores(labels, ground_truth)
    return {
        **{key: value for key, value in superpixel.items() if key not in own},
        **metrics.region_scores(labels, ground_truth),
        **metrics.object_scores(labels, ground_truth),
        **{
            f"food {key}": value for key, value in metrics.food_scores(labels, ground_truth).items()
        },
        **metrics.boundary_summary([metrics.boundary_counts(labels, ground_truth)]),
    }


@pytest.mark.parametrize("void", [VOID, ndimage.binary_dilation(find_boundaries(CLASSES))])
@pytest.mark.parametrize("form", ["masked", -1, np.nan])
def test_a_perfect_result_scores_1_whatever_it_does_in_the_void(void, form):
    ground_truth = np.ma.array(CLASSES + 50 * void, mask=void)
    ground_truth = ground_truth if form == "masked" else np.where(void, form, CLASSES)
    noise = np.random.default_rng(0).integers(0, 12, CLASSES.shape)
    for key, value in compared(np.where(void, noise, CLASSES), ground_truth).items():
        assert value == pytest.approx(0 if key in ("ue", "voi") else 1), key


def test_a_masked_margin_scores_as_if_it_were_cut_off():
    labels, margin = patches((60, 80), 25, 3) - 1, np.indices(CLASSES.shape)[0] >= 45
    scores = compared(labels, np.ma.array(CLASSES, mask=margin))
    assert scores == pytest.approx(compared(labels[:45], CLASSES[:45]), abs=1e-12)


def test_each_annotator_has_a_void_of_their_own_in_a_sweep():
    tree = wavecut.hierarchy(painted(patches((60, 80), 9, 1)), "color")
    stack = np.ma.array([CLASSES, CLASSES % 3], mask=[VOID, VOID[::-1]])
    cut = tree.cut(threshold=0.4)
    each = [metrics.region_scores(cut[~one.mask][None], one.compressed()[None]) for one in stack]
    expected = {key: (each[0][key] + each[1][key]) / 2 for key in each[0]}
    assert metrics.sweep(tree, stack, [0.4])[0] == pytest.approx(expected | {"count": cut.max()})
    by_columns = [one.T.copy().T for one in stack]
    assert metrics.region_scores(cut, by_columns) == pytest.approx(expected)


def test_a_ground_truth_that_says_nothing_is_refused():
    with pytest.raises(ValueError, match="every pixel"):
        metrics.region_scores(CLASSES, np.full(CLASSES.shape, -1))


def test_training_does_not_learn_from_the_void():
    """Most discs are left out. Taken for background, they would teach it to find none."""
    pytest.importorskip("transformers")
    y, x = np.indices((120, 160))
    discs = (np.hypot(y % 40 - 20, x % 40 - 20) < 12) * (1 + y // 40 * 4 + x // 40)
    rng = np.random.default_rng(0)
    colours = np.where(discs[..., None], (90, 140, 220), (60, 50, 40))
    photo = np.uint8(colours + rng.integers(0, 20, colours.shape))
    masks = [
        np.ma.array(discs * known, mask=(discs > 0) & ~known) for known in (discs == 2, discs == 7)
    ]
    model = wavecut.train([photo, photo], masks)
    assert metrics.food_scores(wavecut.foods(photo, model=model).labels, discs)["food_iou"] > 0.85
