"""docs/reference.md against the public surface."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import fastreg as fr
from fastreg._reports.least_squares_summary import LeastSquaresSummary
from fastreg._reports.penalised_summary import PenalisedSummary

REFERENCE = (Path(__file__).parents[2] / "docs" / "reference.md").read_text("utf-8")
NAMED = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", REFERENCE))))
PUBLIC = [getattr(fr, name) for name in fr.__all__]


def parameters(function):
    given = inspect.signature(function).parameters.values()
    return {each.name for each in given if each.kind is not each.VAR_KEYWORD} - {"self"}


def surface(public):
    """The names that a user can type: members, fields, and the parameters of whatever they call."""
    if inspect.isfunction(public):
        return parameters(public)
    names = {name for name in getattr(public, "__dataclass_fields__", ()) if not name.startswith("_")}
    if hasattr(public, "get_params"):
        names |= parameters(public)
    for ancestor in (kind for kind in public.__mro__ if kind.__module__.startswith("fastreg.")):
        for name, member in vars(ancestor).items():
            if not name.startswith("_"):
                names |= {name, *(parameters(member) if inspect.isfunction(member) else ())}
    return names


def test_every_public_name_is_in_the_reference():
    assert set(fr.__all__) - NAMED == set()


@pytest.mark.parametrize("public", [*PUBLIC, LeastSquaresSummary, PenalisedSummary], ids=lambda x: x.__name__)
def test_every_member_and_parameter_is_in_the_reference(public):
    assert surface(public) - NAMED == set()


def test_the_table_of_parameters_has_the_real_defaults():
    table = REFERENCE.split("## Estimators")[1].split("###")[0]
    listed = {}
    for names, defaults in re.findall(r"^\| (`.*?) \| (`.*?) \|", table, re.M):
        values = map(ast.literal_eval, re.findall(r"`(.*?)`", defaults))
        listed |= dict(zip(re.findall(r"\w+", names), values, strict=True))
    real = [kind().get_params() for kind in PUBLIC if hasattr(kind, "score")]
    assert set(listed.items()) == {item for defaults in real for item in defaults.items()}
