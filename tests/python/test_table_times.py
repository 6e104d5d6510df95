"""Columns of times: their formats, their zones, and what a model remembers of both."""

from datetime import datetime, timedelta, timezone
from pathlib import Path

import dateutil.tz
import modeweave as mw
import numpy as np
import pandas as pd
import pytest
import pytz
from helpers import cells
from hypothesis import given
from hypothesis import strategies as st

FEBRUARY = [datetime(2024, 2, 3, 10), datetime(2024, 2, 13, 10)]


def binned(times, bins, **options):
    """Each row's label."""
    frame = pd.DataFrame({"row": range(len(times)), "t": times})
    return [
        label for _, label in sorted(cells(mw.from_frame(frame, ["row", f"t:{bins}"], **options)))
    ]


def fitted(times, bins, **options):
    return mw.cp(mw.from_frame(pd.DataFrame({"t": times}), [f"t:{bins}"] * 2, **options), 1)


@pytest.mark.parametrize(
    "times",
    [
        ["Sat 03/02/2024 10:00", "Tue 13/02/2024 10:00"],
        ["10:00 03/02/2024", "10:00 13/02/2024"],
        ["2/3/2024 10:00 AM", "2/13/2024 10 am"],
        ["3rd of February 2024 at 10:00", "Feb 13, 2024 10:00:00.5"],
        ["20240203T100000", "20240213100000"],
        ["20240203 100000", "2024-02-13 10h05"],
        ["2/3/2024, 10:00:00\u202fAM", "2/13/2024 10:0:7 a.m."],
    ],
)
def test_one_order_of_day_and_month_serves_a_whole_column(times):
    assert binned(times, "1h") == FEBRUARY


@pytest.mark.filterwarnings("ignore:.*far from the other times")
@given(
    st.lists(st.datetimes(datetime(2019, 1, 1), datetime(2025, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(
        ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%a %d %b %Y", "%B %d, %Y", "%F"]
    ),
    st.sampled_from([" %H:%M", " %I:%M:%S %p", "T%H:%M:%S.%f"]),
)
def test_times_are_read_as_they_were_written_or_refused_as_ambiguous(times, date, clock):
    texts = [time.strftime(date + clock) for time in times]
    hours = [time.replace(minute=0, second=0, microsecond=0) for time in times]
    assert binned(texts, "1h", time_format=date + clock) == hours
    if (
        date[:5] in ("%d/%m", "%m/%d")
        and all(t.day <= 12 for t in times)
        and any(t.day != t.month for t in times)
    ):
        with pytest.raises(ValueError, match="day first or month first"):
            binned(texts, "1h")
    else:
        assert binned(texts, "1h") == hours


def test_a_late_row_settles_the_order_of_the_earlier_ones(cli, monkeypatch):
    monkeypatch.setattr("modeweave._tables.readers.text.BLOCK", 1 << 10)
    Path("t.csv").write_text("t\n" + "02/03/2024\n" * 900 + "02/13/2024\n")
    found = cells(cli.tensor("t.csv", "--modes", "t:1d"))
    assert found == {(datetime(2024, 2, 3),): 900, (datetime(2024, 2, 13),): 1}


@pytest.mark.parametrize(
    ("times", "bins", "time_format", "labels"),
    [
        (["24-01-15", "24-01-16", "24-01-17"], "weekday", "%y-%m-%d", [0, 1, 2]),
        (["0830", "1745"], "hour", "%H%M", [8, 17]),
        (["Jan 13 10:00:00.123456"], "hour", "%b %d %H:%M:%S.%f", [10]),
        (["1706954400", "1707818400.5"], "1h", "s", FEBRUARY),
        (["1706954400000", "1707818400000"], "1h", "ms", FEBRUARY),
        (["45325.4166666667", "45335.4166666666"], "1h", "excel", FEBRUARY),
        (["03/Feb/2024:11:00:00 +0100"], "1h", "%d/%b/%Y:%H:%M:%S %z", FEBRUARY[:1]),
        (["03/02/2024", "04/02/2024"], "month", "%d/%m/%Y", [2]),
    ],
)
def test_a_format_that_cannot_be_known_is_asked_for(cli, times, bins, time_format, labels):
    Path("t.csv").write_text("\n".join(["t", *times]))
    error = cli.error("info", "t.csv", "--modes", f"t:{bins}")
    assert "t.csv: line 2: " in error and "--time-format" in error
    x = cli.tensor("t.csv", "--modes", f"t:{bins}", "--time-format", time_format)
    assert sorted(cells(x)) == [(label,) for label in labels]
    fit = ["--modes", f"t:{bins},t:{bins}", "--rank", 3, "--time-format", time_format]
    cli.json("cp", "t.csv", *fit, "--out", "m.npz")
    assert all(row["prediction"] > 0.5 for row in cli.json("predict", "m.npz", "t.csv")["results"])


def test_a_quarter_stands_for_its_first_day():
    assert binned(["2023Q4", "2024-Q2"], "1d") == [datetime(2023, 10, 1), datetime(2024, 4, 1)]


def test_a_frame_of_numbers_takes_a_unit():
    assert binned([1706954400, 1707818400], "1h", time_format="s") == FEBRUARY


@pytest.mark.parametrize("cell", ["30/02/2024", "31/04/2024", "01/02/24", "2024-02-01"])
def test_a_cell_that_the_named_format_does_not_fit_is_refused(cell):
    with pytest.raises(ValueError, match=f"row 1: '{cell}' in column 't' is not a date"):
        binned(["01/02/2024", cell], "1d", time_format="%d/%m/%Y")


@pytest.mark.parametrize("zone", [" GMT+0200", " UTC+02:00", "+02", " GMT+0200 (Eastern European)"])
def test_an_offset_is_east_of_greenwich_however_it_is_spelt(zone):
    assert binned([f"2024-02-03 10:00{zone}"], "1h") == [datetime(2024, 2, 3, 8)]


def test_cycles_follow_the_clock_as_written_unless_a_zone_is_named():
    winter, summer = ["2024-01-05 09:30+01:00"], ["2024-07-05 09:30+02:00"]
    assert binned(winter + summer, "hour") == [9, 9]
    assert binned(winter + summer, "hour", timezone="UTC") == [8, 7]
    new = pd.DataFrame({"t": summer})
    assert fitted(winter, "hour").predict(new) == pytest.approx([1])
    assert fitted(winter, "hour", timezone="UTC").predict(new) == pytest.approx([0])
    assert fitted(winter, "hour", timezone="Europe/Paris").predict(new) == pytest.approx([1])


def test_a_named_zone_is_that_of_times_with_none():
    assert binned(["2024-02-03 11:00"], "1h", timezone="Europe/Paris") == FEBRUARY[:1]
    with pytest.raises(ValueError, match="ambiguous or skipped in Europe/Paris"):
        binned(["2024-10-27 02:30"], "1h", timezone="Europe/Paris")
    with pytest.raises(ValueError, match="'Mars' is unknown"):
        binned(["2024-02-03"], "1d", timezone="Mars")


@pytest.mark.parametrize(("times", "month"), [(["13/02/2024"], 2), (["05/13/2024"], 5)])
def test_new_rows_are_read_in_the_models_own_format(tmp_path, times, month):
    fitted(times, "month").save(tmp_path / "m.npz")
    new = mw.from_frame(pd.DataFrame({"t": ["05/02/2024"]}), like=mw.load(tmp_path / "m.npz"))
    assert cells(new) == {(month, month): 1}


@pytest.mark.parametrize(
    "zone",
    [
        dateutil.tz.tzoffset(None, 19800),
        dateutil.tz.tzoffset("CET", 19800),
        dateutil.tz.gettz("Asia/Kolkata"),
        pytz.FixedOffset(330),
        pytz.timezone("Asia/Kolkata"),
        timezone(timedelta(minutes=330), "CET"),
    ],
)
def test_a_saved_model_keeps_any_librarys_zone(tmp_path, zone):
    times = pd.to_datetime(["2024-07-01 04:00Z"])
    fitted(times.tz_convert(zone), "hour").save(tmp_path / "m.npz")
    model = mw.load(tmp_path / "m.npz")
    assert np.argmax(model.factors[0]) == 9
    assert model.predict(pd.DataFrame({"t": times})) == pytest.approx([1])


def test_a_stray_date_is_pointed_out(cli):
    days = [f"2024-01-{day:02} 10:00" for day in range(1, 25)]
    Path("t.csv").write_text("\n".join(["t", *days[:9], "1900-01-01 00:00", *days[9:]]))
    err = cli.run("info", "t.csv", "--modes", "t:15min")[2]
    assert "line 11: '1900-01-01 00:00' in column 't' is far from the other times" in err
    Path("t.csv").write_text("\n".join(["t", *days]))
    assert cli.run("info", "t.csv", "--modes", "t:15min")[2] == ""
