"""Sections as HTML: a fragment for a notebook, or one self-contained page."""

import base64
import json
from collections.abc import Sequence
from html import escape

from ...analytic.text import Table, html_table, printable, word_columns
from ..evidence.verdict import AGREE, DISAGREE, INCONCLUSIVE
from .document import Section

_COLOURS = {AGREE: "#009e73", DISAGREE: "#d55e00", INCONCLUSIVE: "#c9b800"}

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
       max-width: 70rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; margin: 0 } h2 { font-size: 1.15rem; margin: 1.8rem 0 .3rem }
p { margin: .35rem 0; max-width: 52rem } .guide { color: #555; font-size: .92rem }
img { width: 100%; max-width: 42rem }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums;
        margin: .5rem 0 }
th { position: sticky; top: 0; background: #fff; box-shadow: 0 1px #999 }
th, td { padding: .15rem .5rem; vertical-align: top } tr:nth-child(even) { background: #f6f6f6 }
th, td[style$=right] { white-space: nowrap }
"""

# In a window too narrow for its columns, each row of a table becomes a card of labelled cells.
_CARDS = """
@media (max-width: {width:.0f}rem) {{
  {at} table, {at} tbody {{ display: block }} {at} tr:first-child {{ display: none }}
  {at} tr {{ display: grid; grid-template-columns: {columns}; padding: .3rem; font-size: .85rem }}
  {at} td {{ text-align: left !important; white-space: normal; padding: 0 }}
  {at} td[style$=left] {{ grid-column: 1 / -1 }} {at} td:first-child {{ font-weight: 600 }}
  {at} td:empty {{ display: none }}
  {at} td::before {{ color: #666; font-size: .68rem; margin-right: .25rem; display: inline-block }}
  {labels}
}}"""

_LETTER = 0.58  # rem: the width of a digit of the table in a wide font
_WRAPPED = 14  # letters: a column of words may wrap down to this width


def _paragraphs(lines: Sequence[str], attribute: str = "") -> str:
    return "".join(f"<p{attribute}>{escape(printable(line))}</p>" for line in lines if line)


def _section(section: Section, tag: str) -> str:
    title = escape(printable(section.title))
    parts = [f"<{tag}>{title}</{tag}>", _paragraphs([section.guide], ' class="guide"')]
    if section.table:
        parts.append(html_table(section.table))
    if section.picture:
        source = f"data:image/png;base64,{base64.b64encode(section.picture).decode()}"
        parts.append(f'<img alt="{title}" src="{source}">')
    return "".join(parts) + _paragraphs(section.lines)


def as_html(
    sections: Sequence[Section], verdict: str = "", tags: tuple[str, str] = ("h3", "h4")
) -> str:
    """A fragment. With a `verdict`, the first section is a banner in its colour.

    `tags` are those of the first title and of the others.
    """
    parts = [_section(section, tags[index > 0]) for index, section in enumerate(sections)]
    if colour := _COLOURS.get(verdict):
        style = f"padding:.8rem 1rem;border-left:.5rem solid {colour};background:{colour}18"
        parts[0] = f'<header style="{style}">{parts[0]}</header>'
    return "\n".join(f"<section>{part}</section>" for part in parts)


def _cards(table: Table, place: int, in_threes: bool) -> str:
    """The rule that turns the table of section number `place` into cards when it does not fit."""
    at, words = f"section:nth-of-type({place})", word_columns(table)
    letters = [max(map(len, column)) for column in zip(*table, strict=True)]
    needed = sum(min(n, _WRAPPED) if k in words else n for k, n in enumerate(letters))
    labels = (
        f"{at} td:nth-child({k})::before {{ content: {json.dumps(name, ensure_ascii=False)} }}"
        for k, name in enumerate(table[0][1:], 2)
    )
    return _CARDS.format(
        at=at,
        width=_LETTER * needed + len(letters) + 3,  # with the cells' and the page's padding
        columns="7fr 6fr 4fr" if in_threes else "1fr 1fr",
        labels=" ".join(labels),
    )


def as_page(sections: Sequence[Section], verdict: str) -> str:
    """One page that needs no other file."""
    cards = (_cards(s.table, place, s.in_threes) for place, s in enumerate(sections, 1) if s.table)
    style = _STYLE + "".join(cards)
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>conjugacy: {escape(sections[0].title)}</title><style>{style}</style>\n"
        f"<body>{as_html(sections, verdict, ('h1', 'h2'))}</body></html>\n"
    )
