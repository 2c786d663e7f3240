import numpy as np
from scipy import spatial
from skimage import measure
from typer.testing import CliRunner

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.claiming import reopen_output
from wavecut.app.batch.folder import read_manifest
from wavecut.app.cli import app
from wavecut.app.review.session import Session


def assert_partition(labels, count=None, mask=None):
    """int32, 1..K without gaps, each label connected, and 0 exactly where masked."""
    assert labels.dtype == np.int32
    assert np.array_equal(labels > 0, np.ones(labels.shape, bool) if mask is None else mask)
    ids = np.unique(labels[labels != 0])
    assert np.array_equal(ids, np.arange(1, (count or len(ids)) + 1))
    assert measure.label(labels, connectivity=1).max() == len(ids)


def islands(mask):
    return measure.label(mask, connectivity=1).max()


def patches(shape, count, seed=0):
    """A Voronoi diagram, labelled from 1."""
    points = np.random.default_rng(seed).random((count, len(shape))) * shape
    return spatial.KDTree(points).query(np.moveaxis(np.indices(shape), 0, -1))[1] + 1


def painted(ground_truth, bands=3, noise=6, seed=0):
    """A uint8 image with a random colour for each label."""
    rng = np.random.default_rng(seed)
    values = rng.uniform(20, 235, (ground_truth.max() + 1, bands))[ground_truth]
    return (values + rng.normal(0, noise, values.shape)).clip(0, 255).astype(np.uint8)


def asa(labels, ground_truths):
    return wavecut.metrics.superpixel_scores(labels, ground_truths)["asa"]


def mean_scores(method, photos):
    scores = [
        wavecut.metrics.superpixel_scores(method(image), ground_truths)
        for image, ground_truths in photos
    ]
    return {key: np.mean([each[key] for each in scores]) for key in scores[0]}


def best_scales(method, photos):
    scales = np.arange(1, 50) / 50
    scores = [
        wavecut.metrics.sweep(wavecut.hierarchy(image, method), ground_truths, scales)
        for image, ground_truths in photos
    ]
    return wavecut.metrics.scale_summary(
        scores, [len(ground_truths) for _, ground_truths in photos]
    )


def command(*arguments, status=0):
    """Run the command line in this process, and return what it printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def correct(out, title, labels, names=None):
    """Save a correction of a photo in an output folder, and open the review, which applies it."""
    (entry,) = (entry for entry in read_manifest(out)["photos"] if entry["image"] == title)
    names = names or ["named"] * int(labels.max())
    corrections.save(out, entry["sha256"], np.int32(labels), dict(enumerate(names, 1)))
    with reopen_output(out) as folder:
        Session(folder)


def tag(jpeg):
    """Add a comment to a JPEG, as a photo manager might."""
    content = jpeg.read_bytes()
    jpeg.write_bytes(content[:2] + b"\xff\xfe\x00\x07lunch" + content[2:])


def read_features(path, layer=None):
    """The CRS, geometries and columns of a file of polygons, as GDAL reads them."""
    import pyogrio.raw
    import shapely

    about, _, geometries, columns = pyogrio.raw.read(path, layer=layer)
    fields = dict(zip(about["fields"], columns, strict=True))
    return about["crs"], shapely.from_wkb(geometries), fields
