"""Write what the manual takes from the code: `interface.md`, and the README's picture."""

import inspect
import re
import runpy
from pathlib import Path

import wavecut

HERE = Path(__file__).parent
GROUPS = {
    "Superpixels": "superpixels fms slic",
    "Regions": "segment hierarchy Hierarchy SNcut",
    "Graphs": "region_graph RegionGraph",
    "Polygons": "polygons write_polygons",
    "Foods": "foods Meal train FoodModel",
    "Files": "read_image open_image LargeImage TiledLabels read_labels write_labels read_hierarchy",
    "Pictures": "overlay draw_graph",
    "Scores": " ".join(f"metrics.{name}" for name in wavecut.metrics.__all__),
}


def _call(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def _markdown(thing):
    """A NumPy-style docstring, with its sections as lists and without its examples."""
    summary, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(thing))
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "References":
            parts += [
                "**References**",
                re.sub(r"^\.\. \[(\d+)\]", r"\1.", body, flags=re.MULTILINE),
            ]
        elif title != "Examples":
            entries, _, remark = body.partition("\n\n")
            entries = re.sub(r"^(\S.*?)(?: : (.*))?$", _entry, entries, flags=re.MULTILINE)
            parts += [f"**{title}**", entries.replace("\n    ", "\n  "), remark]
    return "\n\n".join(filter(None, parts))


def _entry(line):
    return f"- `{line[1]}`" + (f" ({line[2]})" if line[2] else "")


def _members(kind):
    for name, member in vars(kind).items():
        if name[0] != "_" and name not in getattr(kind, "_fields", ()):
            if inspect.isroutine(bound := getattr(kind, name)) and hasattr(member, "__wrapped__"):
                yield _call(name, bound), bound
            elif inspect.isfunction(member):
                yield _call(name, member), member
            elif hasattr(member, "__get__"):
                yield name, member


def interface():
    parts = ["# The interface", "`docs/make.py` writes this page from the docstrings."]
    for group, names in GROUPS.items():
        parts.append(f"## {group}")
        for name in names.split():
            thing = getattr(wavecut.metrics if "." in name else wavecut, name.split(".")[-1])
            call = [] if inspect.isclass(thing) else [f"`{_call(f'wavecut.{name}', thing)}`"]
            parts += [f"### {name}", *call, _markdown(thing)]
            for title, member in _members(thing) if inspect.isclass(thing) else ():
                parts += [f"#### `{name}.{title}`", _markdown(member)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (HERE / "interface.md").write_text(interface())
    runpy.run_path(HERE.parent / "examples/samples.py")["save"](HERE / "samples.jpg")
