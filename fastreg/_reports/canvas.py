"""What all plots share: their axes, their colours, and the way that users' text is drawn."""

import functools
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import matplotlib.axes

type Axes = matplotlib.axes.Axes  # an alias, so that signatures can be read without matplotlib

BLUE, RED, GREY = "#2b6ca3", "#c8482f", "#8c949c"
# Ten that stay apart from each other and from the grey of unnamed lines, and are dark enough for text.
COLOURS = (BLUE, RED, "#2e8b57", "#d98a00", "#7b52ab", "#12939a", "#c2458f", "#7f5539", "#7a8b00", "#263859")
NAME_SIZE = 9  # points

_LONGEST_NAME = 36
_WIDTH, _HEIGHT = 7.5, 4.6  # inches
_LINE_HEIGHT, _MARGINS = 0.2, 1.1


def axes_for(ax: Axes | None, n_names: int = 0) -> Axes:
    """The caller's axes, or new ones that are tall enough for a column of names."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib. Install it with: pip install matplotlib") from error
    height = max(_HEIGHT, _MARGINS + _LINE_HEIGHT * n_names)
    return pyplot.subplots(figsize=(_WIDTH, height), layout="constrained")[1]


def add_titles(ax: Axes, title: str, xlabel: str, ylabel: str) -> Axes:
    ax.set_title(title, loc="left", fontsize=11)
    ax.set_xlabel(xlabel, **as_plain_text([xlabel]))
    ax.set_ylabel(ylabel, **as_plain_text([ylabel]))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Write the names down the left side, the first at the top, at y = 0, 1 and so on."""
    labels = short_labels(names)
    ax.set_yticks(range(len(labels)), labels, fontsize=NAME_SIZE, **as_plain_text(labels))
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def number_label(value: float) -> str:
    """Four significant digits, or a whole number where that is easier to read than an exponent."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e10 else f"{value:.4g}"


def short_labels(names: Sequence[str]) -> list[str]:
    """The names on one short line each. Long ones lose their middles, unless that is where they differ."""
    lines = ["".join(" " if unicodedata.category(c) == "Cc" else c for c in name) for name in names]
    alike = defaultdict(list)
    for line in lines:
        alike[_elided(line)].append(line)

    def short(line: str) -> str:
        if len(group := alike[_elided(line)]) == 1 or len(line) <= _LONGEST_NAME:
            return _elided(line)
        letters = enumerate(zip(*group, strict=False))
        fork = next((place for place, choices in letters if len(set(choices)) > 1), min(map(len, group)))
        return _elided(f"{line[:8]}…{line[fork - 3 :]}")

    return [short(line) for line in lines]


def _elided(line: str) -> str:
    half = _LONGEST_NAME // 2
    return line if len(line) <= _LONGEST_NAME else f"{line[:half]}…{line[1 - half :]}"


def as_plain_text(texts: Iterable[str]) -> dict[str, Any]:
    """Text properties under which `$a$` is not mathematics, and each letter has a font."""
    from matplotlib import rcParams

    letters = sorted({letter for text in texts for letter in text if not letter.isascii()})
    fallbacks = dict.fromkeys(filter(None, map(_family_with, letters)))
    return {"parse_math": False, "usetex": False, "fontfamily": [*rcParams["font.family"], *fallbacks]}


@functools.cache
def _family_with(letter: str) -> str | None:
    """An installed font that has the letter. matplotlib falls back only on those that it is given."""
    from matplotlib.font_manager import fontManager, get_font

    regular = [font for font in fontManager.ttflist if font.style == "normal" and font.weight == 400]
    # Last Resort has a placeholder for every letter.
    regular.sort(key=lambda font: ("lastresort" in font.name.replace(" ", "").lower(), font.name))
    return next((font.name for font in regular if get_font(font.fname).get_char_index(ord(letter))), None)
