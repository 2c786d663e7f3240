"""Every public function and class has a NumPy-style docstring that matches it, with an example."""

import dataclasses
import doctest
import inspect

import pytest
from numpydoc.docscrape import NumpyDocString

import wavecut

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning"
)  # numpydoc only warns of a bad section.

PUBLIC = {
    name: getattr(module, name)
    for module in (wavecut, wavecut.metrics)
    for name in module.__all__
    if name != "metrics"
}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if not inspect.isclass(each)}
CLASSES = {name: each for name, each in PUBLIC.items() if inspect.isclass(each)}
METHODS = {
    f"{name}.{member}": getattr(kind, member)
    for name, kind in CLASSES.items()
    for member in vars(kind)
    if member[0] != "_" and callable(getattr(kind, member))
}


def documented(thing, *sections):
    parsed = NumpyDocString(inspect.getdoc(thing))
    assert parsed["Summary"]
    return {name for each in sections for entry in parsed[each] for name in entry.name.split(", ")}


def parameters_of(function):
    return {*inspect.signature(function).parameters} - {"self"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_functions_parameters_are_documented(name):
    assert documented(PUBLIC[name], "Parameters", "Other Parameters") == parameters_of(PUBLIC[name])


@pytest.mark.parametrize("name", METHODS)
def test_a_method_lists_all_its_parameters_or_explains_them_in_prose(name):
    assert documented(METHODS[name], "Parameters") in (parameters_of(METHODS[name]), set())


@pytest.mark.parametrize("name", CLASSES)
def test_the_fields_are_documented(name):
    kind = CLASSES[name]
    fields = (
        kind.__dataclass_fields__
        if dataclasses.is_dataclass(kind)
        else getattr(kind, "_fields", ())
    )
    assert documented(kind, "Parameters", "Attributes") >= {
        each for each in fields if each[0] != "_"
    }


@pytest.mark.parametrize("name", PUBLIC)
def test_there_is_an_example_that_runs(name):
    """pytest runs the examples as doctests, unless they ask to be skipped."""
    section = NumpyDocString(inspect.getdoc(PUBLIC[name]))["Examples"]
    examples = doctest.DocTestParser().get_examples("\n".join(section))
    assert examples
    assert not any(example.options.get(doctest.SKIP) for example in examples)
