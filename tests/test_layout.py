"""The package's shape, as docs/contributing.md describes it."""

import ast
import re
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pytest

import fastreg as fr
from fastreg._kernels.path_solver import PathSolver

PACKAGE, ROOT = Path(fr.__file__).parent, Path(__file__).parents[1]
GUIDE = (ROOT / "docs" / "contributing.md").read_text("utf-8")
FILES = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyi", ".pyx", ".pxd")]
# Each may import only itself and those before it.
LAYERS = [
    "_base",
    "_kernels",
    "_data.tables",
    "_data.encoding",
    "_data",
    "_data.streams",
    "_problem",
    "_solvers",
    "_selection",
    "_inference",
    "_results",
    "_reports",
    "_estimators.training",
    "_estimators",
]


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def imported_by(source, is_cython=False):
    """Every dotted name, those inside functions and under TYPE_CHECKING included."""
    if is_cython:
        return set(re.findall(r"^ *(?:from|c?import) ([\w.]+)", source, re.M))
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "Relative imports would hide from this test."
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def import_graph():
    """For each module, those of the package that it imports. A kernel's three files are one module."""
    graph = {module_of(path): set() for path in FILES}
    for path in FILES:
        for name in imported_by(path.read_text("utf-8"), path.suffix in (".pyx", ".pxd")):
            if name.split(".")[0] == "fastreg":
                graph[module_of(path)].add(name if name in graph else name.rpartition(".")[0])
    return graph


def layer_of(module):
    if module == "fastreg":
        return len(LAYERS)
    return LAYERS.index(
        max((name for name in LAYERS if f"{module}.".startswith(f"fastreg.{name}.")), key=len)
    )


def test_imports_for_type_hints_and_inside_functions_are_seen():
    source = "if TYPE_CHECKING:\n    from a import b\ndef f():\n    import c.d"
    assert imported_by(source) == {"a.b", "c.d"}


def test_no_module_imports_a_later_layer():
    edges = [(module, other) for module, others in import_graph().items() for other in others]
    assert len(edges) > len(FILES)
    assert [(module, other) for module, other in edges if layer_of(other) > layer_of(module)] == []


def test_no_files_import_each_other_even_through_others():
    graph = import_graph()
    assert set(TopologicalSorter(graph).static_order()) == set(graph)  # a cycle raises, and is named


def test_every_package_is_a_layer_with_its_tests_and_its_place_in_the_guide():
    assert {module_of(path) for path in PACKAGE.glob("*/**/__init__.py")} == {
        f"fastreg.{name}" for name in LAYERS
    }
    packages = list(dict.fromkeys(name.split(".")[0] for name in LAYERS))
    assert re.findall(r"^\| `(_\w+)` \|", GUIDE, re.M) == packages
    assert [name for name in packages if not list((ROOT / "tests" / name[1:]).rglob("test_*.py"))] == []


def test_no_file_or_class_name_is_used_twice():
    modules = {module_of(path): path.stem for path in FILES if path.stem != "__init__"}
    sources = (path.read_text("utf-8") for path in FILES if path.suffix != ".pyi")
    classes = [name for text in sources for name in re.findall(r"^(?:cdef struct|class) (\w+)", text, re.M)]
    kernels = (path.read_text("utf-8") for path in FILES if path.suffix == ".pyx")
    classes += [name for text in kernels for name in re.findall(r"^cdef class (\w+)", text, re.M)]
    assert [name for name, count in Counter([*modules.values(), *classes]).items() if count > 1] == []


@pytest.mark.parametrize("package", ["_base", "_kernels", "_problem", "_solvers"])
def test_the_numerical_packages_know_nothing_of_pandas(package):
    assert "pandas" in imported_by((PACKAGE / "_data" / "arguments.py").read_text("utf-8"))
    sources = [path.read_text("utf-8") for path in (PACKAGE / package).glob("*.py*") if path in FILES]
    assert sources
    assert not any("import pandas" in source or "from pandas" in source for source in sources)


def test_a_lasso_reaches_the_kernel_by_the_route_in_the_guide(monkeypatch):
    frames = []

    class Watched:
        def __init__(self, *given):
            self.kernel = PathSolver(*given)

        def solve(self, alphas):
            frame = sys._getframe(1)
            while frame.f_globals["__name__"].startswith("fastreg."):
                frames.insert(0, frame.f_code.co_qualname)
                frame = frame.f_back
            return self.kernel.solve(alphas)

    monkeypatch.setattr("fastreg._solvers.lasso.PathSolver", Watched)
    fr.Lasso().fit(np.eye(5), np.arange(5.0))
    assert frames == re.findall(
        r"^\d\. `([\w.]+)`", GUIDE.split("## The route of a fit")[1].split("##")[0], re.M
    )
    assert len(frames) <= 8


@pytest.mark.skipif(not (ROOT / "fastreg").exists(), reason="a wheel lacks the Cython sources")
def test_every_file_and_name_that_the_guide_points_to_exists():
    quoted = re.findall(r"`([\w./]+)`", GUIDE.split("## Architecture")[1])
    paths = [path.as_posix() for path in [*FILES, *(ROOT / "tests").glob("*.py")]]
    files = [name for name in quoted if re.search(r"\.(py|pyx|pxd)$", name)]
    assert [name for name in files if not any(path.endswith(f"/{name}") for path in paths)] == []
    words = {word for path in FILES for word in re.findall(r"\w+", f"{path} {path.read_text('utf-8')}")}
    names = {word for name in quoted if name not in files for word in re.findall(r"\w+", name)}
    assert files
    assert names <= words
