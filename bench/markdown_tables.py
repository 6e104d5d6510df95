"""Tables of figures for the manual's pages."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

PAGES = Path(__file__).resolve().parents[1] / "docs/benchmarks"


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values if value > 0]
    return math.exp(sum(logs) / len(logs)) if logs else math.nan


def markdown(rows: Sequence[Sequence[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(rows[0]) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]])


def number(value: float) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def mean_and_range(values: Iterable[float]) -> str:
    known = [value for value in values if not math.isnan(value)]
    spread = f" ({number(min(known))} to {number(max(known))})" if len(known) > 1 else ""
    return number(geometric_mean(known)) + spread


def shown_tables() -> list[str]:
    texts = (page.read_text() for page in sorted(PAGES.glob("*.md")))
    return re.findall(r"<!-- (\w+) -->", "".join(texts))


def replace_table(name: str, table: str) -> None:
    """It replaces what stands between `<!-- name -->` and `<!-- /name -->`."""
    marked = re.compile(f"(?<=<!-- {name} -->).*?(?=<!-- /{name} -->)", re.S)
    for page in PAGES.glob("*.md"):
        page.write_text(marked.sub(lambda _: f"\n{table}\n", page.read_text()))
