"""Score each field with an edge network and a merging MLP that have never seen it.

WORK is the folder of `edges.py`. Its first network goes on for a short second stage without the
field; since that network knows photos, the one without them starts from nothing.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import edges
import fields
import regions
import torch

from wavecut.core.image import as_raster, as_values
from wavecut.regions.learned import learned_hierarchy
from wavecut.regions.leaves import Request

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from learned import field_score, field_set

#: Far less than the shipped networks get, so the scores are on the low side.
STEPS, WIDTH_VIEWS, SHARE_OF_VIEWS = 1000, 1200, 0.4


def without(field, sources, work):
    """The path of an edge network, and a model."""
    gone = {field, "taught", "trays"} if field == "photos" else {field}
    sources = {name: examples for name, examples in sources.items() if name not in gone}
    shares = {name: share for name, share in edges.SECOND.items() if name in sources}
    net = edges.new_network() if field == "photos" else edges.first_stage(sources, work)
    edges.train(net, sources, shares, STEPS, edges.SECOND_RATES, work / f"without_{field}.pt")
    edges.export(net, sources, network := work / f"without_{field}.onnx", WIDTH_VIEWS)
    counts = {name: int(SHARE_OF_VIEWS * count) for name, count in regions.VIEWS.items()}
    leaves = regions.gather(sources, counts, network)
    if field != "photos":
        leaves += regions.gather(sources, regions.UNFAMILIAR_VIEWS, work / "first.onnx")
    return network, regions.fit("learned", leaves)


def segment(image, network, model):
    return learned_hierarchy(Request(as_raster(as_values(image))), model, network).cut()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    sources = edges.read_sources(arguments.data, arguments.work)
    for field in fields.FIELDS:
        network, model = without(field, sources, arguments.work)
        method = partial(segment, network=network, model=model)
        print(field, field_score(field, method, *field_set(arguments.data, field)), flush=True)
