"""Tables of figures for the manual's pages."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path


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


def replace_tables(page: Path, tables: dict[str, str]) -> None:
    """Each replaces what stands between `<!-- name -->` and `<!-- /name -->`."""
    marked = re.compile(f"<!-- ({'|'.join(tables)}) -->.*?<!-- /\\1 -->", re.S)
    page.write_text(
        marked.sub(lambda m: f"<!-- {m[1]} -->\n{tables[m[1]]}\n<!-- /{m[1]} -->", page.read_text())
    )
