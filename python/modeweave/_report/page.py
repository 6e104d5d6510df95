"""The frame of a page. Headings and notes are escaped here, and bodies are HTML already."""

import html
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path

from .._common.notes import inert
from .._common.paths import replacing

TIMES = " \N{MULTIPLICATION SIGN} "


def escape(text: str) -> str:
    return html.escape(inert(text))


def _heading(tag: str, text: str, aside: str) -> str:
    return f"<{tag}>{escape(text)}{f' <small>{escape(aside)}</small>' if aside else ''}</{tag}>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def panel(title: str, body: str, aside: str = "") -> str:
    return f"<div>{_heading('h3', title, aside)}{body}</div>"


def side_by_side(panels: Iterable[str]) -> str:
    return f'<div class="modes">{"".join(panels)}</div>'


def section(title: str, body: str, aside: str = "") -> str:
    return f"<section>{_heading('h2', title, aside)}{body}</section>"


def warnings_section(warnings: Sequence[str]) -> str:
    items = "".join(f"<li>{escape(text[:1].upper() + text[1:])}.</li>" for text in warnings)
    return f'<section class="warnings"><h2>Warnings</h2><ul>{items}</ul></section>' if items else ""


def fragment(title: str, facts: Sequence[str], sections: Iterable[str]) -> str:
    """Its style reaches nothing outside it, so a notebook can hold it."""
    style = files(__package__).joinpath("style.css").read_text("utf-8")
    top = f"<h1>{escape(title)}</h1><p>{' &middot; '.join(map(escape, facts))}</p>"
    return "\n".join([f'<div class="modeweave"><style>{style}</style>', top, *sections, "</div>"])


def write_page(path: Path, title: str, facts: Sequence[str], sections: Iterable[str]) -> None:
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>{escape(title)}</title><body class="modeweave-page">',
        fragment(title, facts, sections),
        "</body></html>\n",
    ]
    with replacing(path) as file:
        file.write("\n".join(page).encode(errors="backslashreplace"))
