"""The public docstrings: their examples run, and their sections agree with the code."""

import doctest
import inspect
import os
import re
from typing import Any

import pytest

import fastreg as fr
from tests.processes import run_python

PUBLIC = [getattr(fr, name) for name in fr.__all__ if not name.endswith(("Error", "Warning"))]
ESTIMATORS = [kind for kind in PUBLIC if hasattr(kind, "score")]


def name_of(public):
    return public.__qualname__


def entries(public, section):
    """The names that one section of a NumPy-style docstring describes."""
    (body,) = re.findall(rf"^{section}\n-+\n(.*?)(?:\n\n|\Z)", inspect.getdoc(public), re.M | re.S)
    return [name for head in re.findall(r"^\w[\w, ]*\w|^\w", body, re.M) for name in head.split(", ")]


def public_functions():
    for public in PUBLIC:
        members = (
            inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else [("", public)]
        )
        for name, function in members:
            if not name.startswith("_") and function.__module__.startswith("fastreg."):
                yield function


FUNCTIONS = list(dict.fromkeys(public_functions()))


@pytest.mark.parametrize("public", PUBLIC, ids=name_of)
def test_the_example_prints_what_it_says(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(public.__doc__, {}, name_of(public), None, None)
    assert test.examples[-1].want
    assert doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize("kind", [*ESTIMATORS, fr.Encoder], ids=name_of)
def test_a_class_describes_each_parameter_and_fitted_attribute(kind):
    assert entries(kind, "Parameters") == list(inspect.signature(kind).parameters)
    assert {name for name in dir(kind) if re.fullmatch(r"[a-z]\w*_", name)} <= set(
        entries(kind, "Attributes")
    )


@pytest.mark.parametrize("kind", ESTIMATORS, ids=name_of)
def test_an_estimator_states_its_objective(kind):
    assert re.search(r"inimises::\n\n +sum\(w \* r\*\*2\)", inspect.getdoc(kind))


@pytest.mark.parametrize("function", FUNCTIONS, ids=name_of)
def test_a_function_is_described_with_the_arguments_that_it_has(function):
    assert function.__doc__
    if "Parameters\n" in function.__doc__:
        assert set(entries(function, "Parameters")) == inspect.signature(function).parameters.keys() - {
            "self"
        }


@pytest.mark.parametrize("public", [*ESTIMATORS, fr.Encoder, *FUNCTIONS], ids=name_of)
def test_every_named_argument_has_a_real_type(public):
    arguments = inspect.signature(public).parameters.values()
    named = [own for own in arguments if own.name != "self" and own.kind != own.VAR_KEYWORD]
    assert [own.name for own in named if own.annotation in (Any, "Any", own.empty)] == []


def test_the_package_works_without_docstrings():
    script = (
        "import fastreg as fr; print(fr.Lasso.__doc__ or None, fr.Lasso(0.5).fit([[0], [2]], [0, 2]).coef_)"
    )
    assert run_python(script, env=os.environ | {"PYTHONOPTIMIZE": "2"}).stdout == "None [0.5]\n"
