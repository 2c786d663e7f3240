"""Time wavecut and its peers in turn, and print the ratios beside the accuracy."""

import argparse
from pathlib import Path

import board
import commands
import gpu
import learned
import maps
import meals
import papers
import results
import review
import scaling
import superpixels
import tables
import tiles

SUITES = {
    suite.__name__: suite
    for suite in (
        *(superpixels.small, superpixels.counts, superpixels.large),
        *(papers.regions, papers.published, papers.stripes, papers.scores),
        *(learned.learned_speed, learned.learned_accuracy, learned.fields, learned.boundaries),
        *(meals.foods, meals.names, meals.foods_speed, meals.training),
        *(scaling.sizes, scaling.kinds, commands.startup, commands.compiling, commands.batch),
        *(board.board_superpixels, board.board_regions, board.board_rest, board.board_commands),
        *(results.polygons, results.graphs, results.video),
        *(review.editing,),
        *(tables.measurements, tables.classes),
        *(maps.ward, maps.ward_gigapixel),
        *(tiles.gigapixel, tiles.seams, gpu.gpu),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with bsds500/ as published, and large/ photos"
    )
    parser.add_argument("--only", nargs="+", choices=SUITES, default=[*SUITES][:-1])
    arguments = parser.parse_args()
    for name in arguments.only:
        SUITES[name](arguments.data)
