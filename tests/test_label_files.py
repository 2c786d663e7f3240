import base64
import io
import json

import numpy as np
import pytest
import tifffile
from helpers import patches
from PIL import Image
from pycocotools import mask as coco_mask

import wavecut

GROUND_TRUTH = patches((60, 80), 6) - 1
COLOURS = np.uint8([[0, 0, 0], [200, 0, 0], [0, 180, 0], [0, 0, 160], [90, 90, 0], [0, 70, 70]])


def assert_same_objects(labels, ground_truth=GROUND_TRUTH):
    assert np.array_equal(labels == 0, ground_truth == 0)
    assert wavecut.metrics.region_scores(labels, ground_truth)["covering"] == 1


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("a.png", GROUND_TRUTH * 13_000),
        ("a.tif", GROUND_TRUTH * 10**6),
        ("a.TIFF", patches((5, 6, 3), 4)),
    ],
)
def test_written_labels_read_back(tmp_path, name, labels):
    wavecut.write_labels(tmp_path / name, labels)
    assert np.array_equal(wavecut.read_labels(tmp_path / name), labels)


@pytest.mark.parametrize(
    ("name", "labels"),
    [("a.png", GROUND_TRUTH * 10**6), ("a.png", GROUND_TRUTH[None]), ("a.jpg", GROUND_TRUTH)],
)
def test_a_lossy_write_is_refused(tmp_path, name, labels):
    with pytest.raises(ValueError, match=r"\.tif"):
        wavecut.write_labels(tmp_path / name, labels)
    assert not list(tmp_path.iterdir())


def paletted(order):
    picture = Image.fromarray(np.uint8(order)[GROUND_TRUTH])
    picture.putpalette(COLOURS[np.argsort(order)].ravel())
    return picture


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    "picture",
    [
        Image.fromarray(np.uint8(GROUND_TRUTH * 40)),
        Image.fromarray(np.uint8(GROUND_TRUTH)).convert("RGB"),
        Image.fromarray(np.uint8(GROUND_TRUTH)).convert("LA"),
        Image.fromarray(np.uint16(GROUND_TRUTH * 9000)),
        Image.fromarray(COLOURS[GROUND_TRUTH]),
        Image.fromarray(np.where(GROUND_TRUTH[..., None], COLOURS[GROUND_TRUTH], np.uint8(255))),
        Image.fromarray(np.dstack([COLOURS[GROUND_TRUTH] + 9, np.uint8(255) * (GROUND_TRUTH > 0)])),
        Image.fromarray(np.dstack([COLOURS[GROUND_TRUTH - 1], np.uint8(255) * (GROUND_TRUTH > 0)])),
        paletted(range(6)),
        paletted([3, 1, 0, 2, 5, 4]),
    ],
)
def test_ground_truth_as_people_save_it(tmp_path, picture, suffix):
    picture.save(tmp_path / f"a{suffix}")
    assert_same_objects(wavecut.read_labels(tmp_path / f"a{suffix}"))


def test_palette_indices_are_kept(tmp_path):
    paletted(range(6)).save(tmp_path / "a.png")
    assert np.array_equal(wavecut.read_labels(tmp_path / "a.png"), GROUND_TRUTH)


def test_lossy_ground_truth_is_refused(tmp_path):
    picture = Image.fromarray(np.uint8(GROUND_TRUTH * 40))
    picture.save(tmp_path / "jpeg.png", "JPEG")
    Image.open(tmp_path / "jpeg.png").save(tmp_path / "once_jpeg.png")
    picture.resize((173, 131), Image.Resampling.BICUBIC).save(tmp_path / "smooth.png")
    tifffile.imwrite(tmp_path / "jpeg.tif", np.asarray(picture), compression="jpeg")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"{path.name}.*JPEG"):
            wavecut.read_labels(path)


@pytest.mark.parametrize("resampling", ["BILINEAR", "BICUBIC", "LANCZOS", "BOX"])
@pytest.mark.parametrize("size", [(173, 131), (53, 41)])
def test_a_resized_mask_is_refused(tmp_path, resampling, size):
    picture = Image.fromarray(np.uint8(patches((300, 400), 60) % 6 * 40))
    picture.resize(size, Image.Resampling[resampling]).save(tmp_path / "a.png")
    with pytest.raises(ValueError, match="smoothed"):
        wavecut.read_labels(tmp_path / "a.png")


@pytest.mark.parametrize(
    "classes", [range(1, 21), [11, 21, 22, 23, 24, 31, 42, 52, 71, 81, 82, 95]]
)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_speckled_map_of_classes_is_not_taken_for_smoothed(tmp_path, classes, suffix):
    rng, classes = np.random.default_rng(0), np.uint8(classes)
    rare = rng.choice(classes, GROUND_TRUTH.shape)
    cover = np.where(rng.random(rare.shape) < 0.2, rare, classes[GROUND_TRUTH % 3 * 5])
    Image.fromarray(cover).save(tmp_path / f"a{suffix}")
    assert np.array_equal(wavecut.read_labels(tmp_path / f"a{suffix}"), cover)


def test_real_land_cover_keeps_its_classes(data, tmp_path):
    cover = tifffile.imread(data / "science/lc.tif")
    Image.fromarray(cover).save(tmp_path / "a.png")
    for path in (data / "science/lc.tif", tmp_path / "a.png"):
        assert np.array_equal(wavecut.read_labels(path), cover)


@pytest.mark.parametrize("photometric", ["miniswhite", "minisblack"])
@pytest.mark.parametrize("mask", [GROUND_TRUTH == 2, np.uint8(255) * (GROUND_TRUTH == 2)])
def test_a_tiff_mask_gives_its_stored_values(tmp_path, photometric, mask):
    tifffile.imwrite(tmp_path / "a.tif", mask, photometric=photometric)
    assert wavecut.read_labels(tmp_path / "a.tif").tolist() == np.int32(mask).tolist()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("colours", "inside"),
    [
        ([[0, 0, 200], [220, 0, 0]], np.pad(np.ones((50, 70), bool), 5)),
        ([[220, 220, 150], [0, 60, 0]], np.pad(np.ones((5, 7), bool), 20)),
        ([[0, 0, 200], [220, 0, 0]], np.array([[False, True, False]])),
        ([[68, 1, 84], [253, 231, 36]], ~np.pad(np.ones((5, 7), bool), 20)),
    ],
)
def test_one_of_two_colours_is_the_background(tmp_path, suffix, colours, inside):
    Image.fromarray(np.uint8(colours)[np.uint8(inside)]).save(tmp_path / f"a{suffix}")
    assert np.array_equal(wavecut.read_labels(tmp_path / f"a{suffix}"), inside)


def test_a_nifti_volume_of_labels(tmp_path):
    import nibabel

    volume = np.int16(patches((7, 8, 9), 5))
    nibabel.Nifti1Image(volume, np.eye(4)).to_filename(path := tmp_path / "a.nii.gz")
    assert np.array_equal(wavecut.read_labels(path), wavecut.read_image(path)[..., 0])
    assert np.array_equal(np.sort(wavecut.read_labels(path), None), np.sort(volume, None))


def test_a_photo_is_not_taken_for_labels(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.png")
    with pytest.raises(ValueError, match="a photo, not labels"):
        wavecut.read_labels(tmp_path / "a.png")


def test_label_tiffs_are_turned_and_stacked_as_images_are(tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.tif", np.uint16(GROUND_TRUTH), extratags=[(274, "H", 1, 6, True)]
    )
    assert np.array_equal(wavecut.read_labels(path), np.rot90(GROUND_TRUTH, -1))
    with tifffile.TiffWriter(path) as writer:
        for _ in range(5):
            writer.write(np.uint16(GROUND_TRUTH))
    assert wavecut.read_labels(path).shape == wavecut.read_image(path).shape[:3] == (5, 60, 80)


def test_real_ground_truth(data, referee):
    path = data / "bsds500-bench/groundTruth/2018.mat"
    assert np.array_equal(wavecut.read_labels(path), referee.bsds_truths(path))
    for path in data.glob("food/canteen/masks/*"):
        assert np.array_equal(wavecut.read_labels(path), np.asarray(Image.open(path)))


def coco(*segmentations):
    return {
        "images": [
            {"id": 7, "file_name": "day\\a.jpg", "height": 60, "width": 80},
            {"id": 8, "file_name": "b.jpg", "height": 2, "width": 3},
        ],
        "annotations": [
            {"id": n, "image_id": 7, "segmentation": shape} for n, shape in enumerate(segmentations)
        ],
    }


def test_coco_polygons_and_both_kinds_of_rle(tmp_path):
    expected = np.zeros((60, 80), int)
    expected[10:40, 20:60], expected[15:20, 25:30], expected[2:5, 0] = 2, 1, 3
    packed = coco_mask.encode(np.asfortranarray(expected == 1))
    document = coco(
        {**packed, "counts": packed["counts"].decode()},
        [[20, 10, 60, 10, 60, 40, 20, 40]],
        {"size": [60, 80], "counts": [2, 3, 4795]},
    )
    (path := tmp_path / "coco.json").write_text(json.dumps(document), "utf-8-sig")
    assert np.array_equal(wavecut.read_labels(path, image="a"), expected)
    assert not wavecut.read_labels(path, image="b.jpg").any()
    with pytest.raises(ValueError, match="no category 'frok'"):
        wavecut.read_labels(path, "frok", image="a")
    with pytest.raises(ValueError, match="say which"):
        wavecut.read_labels(path)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (coco() | {"annotations": [{"image_id": 7, "bbox": [1, 1, 5, 5]}]}, "a box alone"),
        (coco([[0, 0, 800, 800] * 1000]), "longer than the limit"),
        (coco({"size": [80, 60], "counts": [4800]}), "has size"),
        (coco({"size": [60, 80], "counts": [2, 3, 99999]}), "cover"),
        (coco({"size": [60, 80], "counts": "235"}), "cover"),
        (coco([[0, 0, 1e9, 0, 5, 5]]), "near the image"),
        ({"imageHeight": None, "imageWidth": 5, "shapes": []}, "height of None"),
        ({"images": []}, "no 'annotations'"),
        ([1], "neither"),
    ],
)
def test_bad_json_is_named(tmp_path, document, message):
    (tmp_path / "a.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"a.json.*({message})"):
        wavecut.read_labels(tmp_path / "a.json", image="a")


@pytest.mark.parametrize("seed", range(5))
def test_compressed_rle_agrees_with_pycocotools(tmp_path, seed):
    mask = patches((60, 80), 3**seed + 1, seed) % 2
    packed = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    (tmp_path / "a.json").write_text(
        json.dumps(coco(packed | {"counts": packed["counts"].decode()}))
    )
    assert np.array_equal(wavecut.read_labels(tmp_path / "a.json", image="a"), mask)


@pytest.mark.parametrize("empty", [[], [[]], None, {"size": [60, 80], "counts": [4800]}, [[1, 1]]])
def test_an_empty_coco_annotation_is_passed_over(tmp_path, empty):
    (tmp_path / "a.json").write_text(json.dumps(coco(empty, [[5, 5, 20, 5, 20, 20, 5, 20]])))
    labels = wavecut.read_labels(tmp_path / "a.json", image="a")
    assert np.bincount(labels.ravel()).tolist() == [4575, 225]
    assert not np.ma.is_masked(labels)


def test_labelme_shapes(tmp_path):
    Image.fromarray(np.uint8([[1, 0], [1, 1]])).save(png := io.BytesIO(), "PNG")
    shapes = [
        {"label": "rice", "points": [[9, 5], [2, 1]], "shape_type": "rectangle", "group_id": 1},
        {"label": "egg", "points": [[30, 30], [30, 35]], "shape_type": "circle"},
        {"label": "rice", "points": [[50, 0], [60, 0], [60, 10]], "group_id": 1},
        {
            "label": "egg",
            "points": [[70, 50], [71, 51]],
            "shape_type": "mask",
            "mask": base64.b64encode(png.getvalue()).decode(),
        },
        {"label": "note", "points": [[20, 50]], "shape_type": "point"},
    ]
    (tmp_path / "a.json").write_text(
        json.dumps({"imageHeight": 60, "imageWidth": 80, "shapes": shapes})
    )
    labels = wavecut.read_labels(tmp_path / "a.json")
    assert labels[[1, 5, 6, 30, 2, 8, 50], [2, 9, 9, 34, 58, 52, 20]].tolist() == [
        1,
        1,
        0,
        2,
        1,
        0,
        0,
    ]
    assert labels[50:52, 70:72].tolist() == [[3, 0], [3, 3]]
