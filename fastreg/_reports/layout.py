"""Sentences and grids of text, laid out for a terminal or as HTML. Whatever a name holds stays text."""

import html
import math
import textwrap
import unicodedata
from dataclasses import dataclass
from functools import partial

_LINE_WIDTH = 100
_WIDEST_NAME = 48
# Controls, surrogates and line separators; and the marks that reverse the direction of what follows.
_UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


@dataclass(slots=True)
class Grid:
    rows: list[list[str]]
    alignments: str  # "<" or ">" for each column
    header: list[str] | None = None


type Block = str | Grid


def number(value: float, digits: int = 4) -> str:
    """To a number of significant digits, or whole when it is large. NaN is blank."""
    if math.isnan(value):
        return ""
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}" if value else "0"


def shortened(name: str) -> str:
    """Cut from the middle, because a term's level or power is at its end."""
    half = (_WIDEST_NAME - 3) // 2
    return name if len(name) <= _WIDEST_NAME else f"{name[:half]}...{name[-half:]}"


def as_text(title: str, blocks: list[Block]) -> str:
    fill = partial(textwrap.fill, width=_LINE_WIDTH)
    parts = (_grid_text(own) if isinstance(own, Grid) else fill(_visible(own)) for own in [title, *blocks])
    return "\n\n".join(parts)


def as_html(title: str, blocks: list[Block]) -> str:
    parts = (_grid_html(own) if isinstance(own, Grid) else f"<p>{_escaped(own)}</p>" for own in blocks)
    body = "\n".join([f"<p><strong>{_escaped(title)}</strong></p>", *parts])
    # These classes stop a notebook from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _grid_text(grid: Grid) -> str:
    rows = [[_visible(cell) for cell in row] for row in ([grid.header] if grid.header else []) + grid.rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, alignment: str) -> str:
        return f"{cell:{alignment}{width + len(cell) - _width(cell)}}"

    def line(row: list[str]) -> str:
        if grid.alignments[-1] == ">":
            return "  ".join(map(padded, row, widths, grid.alignments, strict=True)).rstrip()
        start = "  ".join(map(padded, row[:-1], widths, grid.alignments, strict=False)) + "  "
        indent = _width(start)
        pieces = textwrap.wrap(row[-1], max(_LINE_WIDTH - indent, _WIDEST_NAME), break_on_hyphens=False)
        return (start + f"\n{' ' * indent}".join(pieces)).rstrip()

    return "\n".join(map(line, rows))


def _grid_html(grid: Grid) -> str:
    styles = [f'style="text-align: {"left" if side == "<" else "right"}"' for side in grid.alignments]

    def line(row: list[str], tag: str) -> str:
        cells = (f"<{tag} {style}>{_escaped(cell)}</{tag}>" for cell, style in zip(row, styles, strict=True))
        return f"<tr>{''.join(cells)}</tr>\n"

    head = f"<thead>{line(grid.header, 'th')}</thead>" if grid.header else ""
    return f"<table>{head}<tbody>\n{''.join(line(row, 'td') for row in grid.rows)}</tbody></table>"


def _escaped(text: str) -> str:
    return html.escape(_visible(text))


def _visible(text: str) -> str:
    """With escape sequences for the characters that a terminal would obey rather than show."""
    return "".join(
        ascii(letter)[1:-1]
        if unicodedata.category(letter) in _UNPRINTABLE or unicodedata.bidirectional(letter) in _REORDERING
        else letter
        for letter in text
    )


def _width(text: str) -> int:
    """In terminal cells."""
    spacing = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in spacing)
