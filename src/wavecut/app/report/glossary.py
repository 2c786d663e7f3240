"""What the report calls each score, which way is better, and a line on each score and method."""

from typing import NamedTuple

HIGHER, LOWER, NEITHER = 1, -1, 0


class Score(NamedTuple):
    title: str
    better: int
    meaning: str

    @property
    def heading(self) -> str:
        return (
            self.title
            + {HIGHER: "\N{NO-BREAK SPACE}↑", LOWER: "\N{NO-BREAK SPACE}↓", NEITHER: ""}[
                self.better
            ]
        )


_ODS, _OIS = "at the one scale that is best for all the photos", "at each photo's own best scale"
SCORES = {
    "count": Score(
        "Delivered count",
        NEITHER,
        "The mean number of regions. More of them make most superpixel scores better.",
    ),
    "asa": Score(
        "ASA",
        HIGHER,
        "The share of pixels that are right if each superpixel takes its commonest true label.",
    ),
    "br": Score(
        "Boundary recall",
        HIGHER,
        "The share of the true borders that have a found border within 2 pixels.",
    ),
    "bp": Score(
        "Boundary precision",
        HIGHER,
        "The share of the found borders that have a true border within 2 pixels.",
    ),
    "bf": Score("Boundary F", HIGHER, "The harmonic mean of boundary recall and precision."),
    "ue": Score(
        "Undersegmentation error", LOWER, "How much the superpixels leak across true borders."
    ),
    "compactness": Score("Compactness", HIGHER, "How round the superpixels are; a disc has 1."),
    "density": Score(
        "Contour density",
        LOWER,
        "The share of pixels on a border. Ragged borders raise it, and recall with it.",
    ),
    "explained": Score(
        "Explained variation",
        HIGHER,
        "The share of the photo's variance that the superpixels' means keep.",
    ),
    "ms": Score(
        "Median time (ms)",
        LOWER,
        "For one photo on one thread. A hierarchy gives all its scales in that time.",
    ),
    "precision": Score(
        "Object precision", HIGHER, "How much of each true object's best match lies in it."
    ),
    "recall": Score("Object recall", HIGHER, "How much of each true object its best match covers."),
    "f": Score("Object F", HIGHER, "How well one region matches each true object."),
    "covering": Score(
        "Covering",
        HIGHER,
        "Each true region's best overlap with a found one, weighted by its area.",
    ),
    "pri": Score(
        "PRI", HIGHER, "The share of pairs of pixels that are rightly together or rightly apart."
    ),
    "voi": Score(
        "VoI",
        LOWER,
        "The information that either of result and ground truth has and the other lacks.",
    ),
    "covering_ods": Score(
        "Covering ODS",
        HIGHER,
        f"Each true region's best overlap with a found one, weighted by its area, {_ODS}.",
    ),
    "covering_ois": Score("Covering OIS", HIGHER, f"The covering {_OIS}."),
    "boundary_ods": Score("Boundary ODS", HIGHER, f"The BSDS500 F score of the borders, {_ODS}."),
    "boundary_ois": Score("Boundary OIS", HIGHER, f"That F score {_OIS}."),
}
SCORES |= {"pri_ods": SCORES["pri"], "voi_ods": SCORES["voi"], "object_f": SCORES["f"]}

METHODS = {
    "wavecut": "The default superpixels: fast marching, Ward's merging and boundary refinement.",
    "wavecut-texture": "The default superpixels, with texture as well as colour.",
    "wavecut-edges": "The default superpixels, guided by a network that finds edges.",
    "fms": "Fast-marching superpixels as published, on colour.",
    "fms-texture": "Fast-marching superpixels on colour and texture.",
    "fms-stripes": "Fast-marching superpixels on texture alone, from a grid of seeds.",
    "ergc": "Eikonal-based region growing, from a grid of seeds.",
    "slic": "SLIC, which is k-means on colour and position, as wavecut implements it.",
    "skimage-slic": "SLIC as scikit-image implements it.",
    "learned": "Superpixels merged by small trained networks. Its scale is a threshold.",
    "deep": "As learned, with DINOv2's features too. Its scale is a threshold.",
    "ward": "Superpixels merged by the growth of their variance. Its scale is a threshold.",
    "color": "Normalized cuts of superpixels, on colour and texture. Its scale is a threshold.",
    "sncut": "The SNcut paper's normalized cuts of superpixels. Its scale is a threshold.",
    "felzenszwalb": "Felzenszwalb and Huttenlocher's graph method, from scikit-image.",
}
SAVED = "Results that were read from a folder, so they have no time."
