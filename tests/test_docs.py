import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.processes import run_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<code>.*?)^(?P=indent)```", re.M | re.S)
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|\b(?:src|href)=\"([^\"]+)\"")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def script_of(page):
    """The page's Python blocks, each on the lines that it has in the page."""
    text, lines = page.read_text("utf-8"), []
    for block in FENCE.finditer(text):
        if block["language"] == "python":
            lines += [""] * (text.count("\n", 0, block.start("code")) - len(lines))
            lines += [line.removeprefix(block["indent"]) for line in block["code"].splitlines()]
    return "\n".join(lines)


def prose_of(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ +(.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=name_of)
def test_the_examples_run_in_order_without_a_warning(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    # A file of its own, as a reader would have it: the workers of a cluster import the main script.
    (tmp_path / "page.py").write_text(script_of(page), "utf-8")
    script = """
        import runpy, warnings
        warnings.simplefilter("error", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        runpy.run_path("page.py", run_name="__main__")
    """
    run_python(script, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    broken = []
    for link in map("".join, LINK.findall(re.sub(r"`[^`\n]*`", "", prose_of(page)))):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []
