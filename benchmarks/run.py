"""Time wavecut and its peers in turn, and print the ratios beside the accuracy."""

import argparse
import importlib
from pathlib import Path

#: Each module's suites. Only a module that runs is imported, and needs its peers.
MODULES = {
    "superpixels": ["small", "counts", "large"],
    "speed": ["every_size", "threads", "shapes"],
    "papers": ["regions", "published", "stripes", "scores"],
    "learned": ["learned_speed", "learned_accuracy", "fields", "boundaries"],
    "meals": ["foods", "names", "foods_speed", "training"],
    "scaling": ["sizes", "kinds"],
    "commands": [
        "startup",
        "compiling",
        "batch",
        "raster_commands",
        "other_commands",
        "raster_files",
    ],
    "board": ["board_superpixels", "board_regions", "board_rest", "board_commands"],
    "calls": [
        "slic",
        "tables_by_size",
        "cuts_by_size",
        "polygons_by_size",
        "void_scores",
        "pooling",
    ],
    "results": ["polygons", "graphs", "video"],
    "review": ["editing"],
    "tables": ["measurements", "classes"],
    "maps": ["ward", "ward_gigapixel"],
    "tiles": ["gigapixel", "seams"],
    "gpu": ["gpu"],
}
SUITES = {suite: module for module, suites in MODULES.items() for suite in suites}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with bsds500/ as published, and large/ photos"
    )
    parser.add_argument("--only", nargs="+", choices=SUITES, default=[*SUITES][:-1])
    arguments = parser.parse_args()
    for name in arguments.only:
        getattr(importlib.import_module(SUITES[name]), name)(arguments.data)
