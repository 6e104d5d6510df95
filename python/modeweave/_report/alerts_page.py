"""A log's alerts, grouped into incidents, and their page."""

from pathlib import Path

import numpy as np
import pandas as pd

from .._common.arguments import Array
from . import charts
from .page import escape, panel, paragraph, section, side_by_side, write_page

# The surprise from which a cell is worth a look.
ALARM = 6.0
LEAST_ROWS, LISTED_INCIDENTS, MOST_POINTS = 10, 50, 2000


def incidents_of(alerts: pd.DataFrame, blamed: Array, hours: float) -> pd.DataFrame:
    """Alarms that blame one label, or else one cell, in windows that adjoin. The alerts are ranked.

    On a quiet day it lists the strangest rows all the same.
    """
    count = max(int((alerts["surprise"] >= ALARM).sum()), LEAST_ROWS)
    rows, names = alerts.head(count), list(alerts.columns[:-4])
    keys = [
        pd.Series(np.where(np.isin(blamed[:count], (-1, place)), pd.factorize(rows[name])[0], -1))
        for place, name in enumerate(names)
    ]
    subject = rows.groupby(keys).ngroup() if keys else pd.Series(0, rows.index)
    by_time = rows["window"].sort_values(kind="stable")
    is_apart = by_time.groupby(subject).diff() > pd.Timedelta(hours=1.5 * hours)
    groups = rows.groupby([subject, is_apart.groupby(subject).cumsum().sort_index()], sort=False)
    labels = {
        name: groups[name]
        .first()
        .astype(str)
        .where((many := groups[name].nunique()) == 1, many.map("({:,} of them)".format))
        for name in names
    }
    figures = {
        "from": groups["window"].min(),
        "until": groups["window"].max() + pd.Timedelta(hours=hours),
    }
    figures |= {"events": groups["observed"].sum(), "surprise": groups["surprise"].first()}
    figures["reason"] = groups["reason"].first()
    named = {f"input {name}" if name in figures else name: own for name, own in labels.items()}
    return pd.DataFrame(named | figures).reset_index(drop=True)


def _timeline(alerts: pd.DataFrame, incidents: pd.DataFrame, hours: float) -> str:
    first, last = alerts["window"].min(), alerts["window"].max()
    step = pd.Timedelta(hours=hours) * max(
        1, (last - first) // pd.Timedelta(hours=hours) // MOST_POINTS
    )
    places = ((alerts["window"] - first) // step).to_numpy(np.int64)
    xs = np.arange(places.max() + 2.0)
    form = (
        "%H:%M"
        if first.date() == last.date() and hours < 24
        else "%d %b %H:%M"
        if hours < 24
        else "%d %b"
    )
    ticks = [
        (x, (first + x * step).strftime(form)) for x in np.unique(np.linspace(0, xs[-2], 4).round())
    ]
    events = np.bincount(places, alerts["observed"], len(xs))
    volume = charts.lines(xs.repeat(2)[1:-1], events[:-1].repeat(2)[:, None], ticks, "Events")
    frame = charts.Frame(
        xs, np.array([1.15 * max(ALARM, incidents["surprise"].max())]), ticks, 120, True
    )
    marks = []
    for number, incident in enumerate(incidents.head(LISTED_INCIDENTS).to_dict("records"), 1):
        left, right = frame.x(
            np.array([(incident[end] - first) / step for end in ("from", "until")])
        )
        y = float(frame.y(np.array(incident["surprise"])))
        marks.append(
            f'<polyline class="c{int(incident["surprise"] >= ALARM)}" '
            f'points="{left:.1f},{y:.1f} {right:.1f},{y:.1f}">'
            f"<title>{escape(incident['reason'])}</title></polyline>"
        )
        marks += [frame.text((left + right) / 2, y - 3, str(number))] * (number <= 3)
    panels = (
        panel("Events in each window", volume),
        panel("Incidents, by surprise", frame.svg("Incidents", marks)),
    )
    return section("Timeline", side_by_side(panels))


def write_alerts_report(
    alerts: pd.DataFrame, incidents: pd.DataFrame, hours: float, path: Path
) -> None:
    shown = incidents.head(LISTED_INCIDENTS)
    texts = [name for name in shown.columns if name not in ("events", "surprise")]
    rows = [
        [str(number), *(str(row[name]) for name in texts), row["events"], f"{row['surprise']:.1f}"]
        for number, row in enumerate(shown.to_dict("records"), 1)
    ]
    listing = charts.table(["", *texts, "events", "surprise"], rows, len(texts) + 1, 120)
    hint = paragraph(
        f"A surprise of {ALARM:g} or more is worth a look. Each 2.3 more is ten times as odd."
    )
    facts = [
        f"{alerts['observed'].sum():,.0f} events",
        f"{(incidents['surprise'] >= ALARM).sum():,} incidents",
    ]
    write_page(
        path,
        "Alerts",
        facts,
        [_timeline(alerts, incidents, hours), section("Incidents", listing + hint)],
    )
