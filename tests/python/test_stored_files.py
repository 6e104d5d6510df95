"""The promise about files. tests/stored has one of each format version, never to be rewritten."""

import json
import pickle
import shutil
import struct
import subprocess
import sys
import zlib

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, cells, full

STORED = ROOT / "tests/stored"
# The table that the labelled files were made from, with modes user, host and time:1d.
TABLE = pd.DataFrame(
    {
        "user": ["007", "007", "Zoë", "Zoë"],
        "host": [2, 2, 2, 2],
        "time": pd.to_datetime(["2024-03-01", "2024-03-03"] * 2).tz_localize("Europe/Paris"),
        "size": [3.0, 4.0, 6.0, 8.0],
    }
)
# What release 569191d wrote from its table.csv, and what it said of each model.
RELEASED = STORED / "569191d"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
KINDS = {
    "als": {},
    "hals": {"nonnegative": True},
    "poisson": {"loss": "poisson"},
    "completion": {"missing": "unknown"},
}
# Release 0.1 wrote these from the same table, after two iterations and after four.
LATEST = STORED / "d05d726"
UNKNOWN = {"missing": "unknown"}
LATEST_KINDS = KINDS | {
    "hals": {"nonnegative": True, "l1": 0.1},
    "unimodal": {"constraints": {2: "unimodal"}},
    "huber": UNKNOWN | {"loss": "huber"},
    "gamma": UNKNOWN | {"loss": "gamma"},
    "tucker": {},
    "tucker-gaps": UNKNOWN,
}
LATEST_EXPECTED = json.loads((LATEST / "expected.json").read_text())


def fit_like_latest(kind, **options):
    fit = mw.tucker if kind.startswith("tucker") else mw.cp
    return fit(LATEST / "table.bitif", 2, **LATEST_KINDS[kind], **options)


def released_table():
    return pd.read_csv(RELEASED / "table.csv", dtype={"user": str})


def resealed(stored, offset, replacement):
    """With some bytes replaced, and a checksum that matches."""
    changed = stored[:offset] + replacement + stored[offset + len(replacement) :]
    return changed[:12] + struct.pack("<I", zlib.crc32(changed[24:])) + changed[16:]


def test_a_labelled_bitif_of_version_1_opens():
    x = mw.read(STORED / "labelled-1.bitif")
    assert x.shape == (2, 1, 3)
    assert cells(x) == cells(mw.from_frame(TABLE, ["user", "host", "time:1d"], "size"))


def test_a_tiled_bitif_of_version_1_opens():
    x, steps = mw.read(STORED / "tiled-1.bitif"), np.arange(1200)
    coords = np.column_stack([steps * 7919 % 100_000, steps % 7, steps * steps % 5003])
    assert (x.traversal, x.dtype, x.shape) == ("tiled", np.float32, (100_000, 7, 5003))
    assert cells(x) == dict(zip(map(tuple, coords.tolist()), steps / 4, strict=True))


def test_every_instruction_set_encodes_the_stored_bytes(simd, tmp_path):
    # The encoder picks its instructions once, so each needs a process of its own.
    code = "import sys, modeweave as mw; x = mw.read(sys.argv[1]); "
    code += "mw.write(mw.SparseTensor(*x.to_coo(), x.shape), sys.argv[2])"
    stored, again = STORED / "tiled-1.bitif", tmp_path / "again.bitif"
    subprocess.run([sys.executable, "-c", code, stored, again], check=True)
    assert again.read_bytes() == stored.read_bytes()


@pytest.mark.parametrize("name", ["cp-1.npz", "poisson-2.npz", "tucker-2.npz"])
def test_a_model_of_each_version_opens_and_predicts_its_table(name, tmp_path):
    model = mw.load(STORED / name)
    model.save(tmp_path / "again.npz")
    for opened in (model, mw.load(tmp_path / "again.npz")):
        np.testing.assert_allclose(opened.predict(TABLE), TABLE["size"])
        assert (opened.fit, opened.stop_reason) == (pytest.approx(1), "converged")
        assert getattr(opened, "loss", None) == {"cp": "gaussian", "po": "poisson"}.get(name[:2])


def test_a_model_of_version_3_opens_with_what_an_update_needs():
    model = mw.load(STORED / "completion-3.npz").update(TABLE)
    np.testing.assert_allclose(model.predict(TABLE), TABLE["size"], rtol=1e-4)


@pytest.mark.parametrize("version", [1, 2])
def test_a_checkpoint_of_each_version_resumes(version, tmp_path):
    dense, done = np.arange(24.0).reshape(2, 3, 4) % 5, []
    saved = shutil.copy(STORED / f"two-iterations-{version}.checkpoint", tmp_path)
    options = {"tol": 0, "max_iters": 4, "progress": lambda iteration, _: done.append(iteration)}
    resumed = mw.cp(dense, 2, checkpoint=saved, resume=True, **options)
    assert done == [3, 4]
    np.testing.assert_allclose(full(*resumed), full(*mw.cp(dense, 2, **options)), atol=1e-9)


@pytest.mark.parametrize("kind", [*KINDS, "tucker"])
def test_each_kind_of_released_model_gives_the_answers_that_it_gave(kind, tmp_path):
    mw.load(RELEASED / f"{kind}.npz").save(tmp_path / "again.npz")
    for model in (mw.load(RELEASED / f"{kind}.npz"), mw.load(tmp_path / "again.npz")):
        expected, rows = dict(EXPECTED[kind]), released_table()[:6]
        assert model.predict(rows) == pytest.approx(expected.pop("predictions"))
        if kind != "tucker":
            assert model.score(rows)["surprise"].tolist() == pytest.approx(expected.pop("surprise"))
        for name, value in expected.items():
            assert getattr(model, name) == pytest.approx(value), name


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_released_checkpoint_resumes_to_the_released_model(kind, tmp_path):
    saved, done = shutil.copy(RELEASED / f"{kind}.checkpoint", tmp_path), []
    options = {"tol": 0, "max_iters": 4, "progress": lambda iteration, _: done.append(iteration)}
    model = mw.cp(
        RELEASED / "table.bitif", 2, checkpoint=saved, resume=True, **options, **KINDS[kind]
    )
    assert done[0] > 1 and model.history == pytest.approx(EXPECTED[kind]["history"])
    assert model.predict(released_table()[:6]) == pytest.approx(EXPECTED[kind]["predictions"])


@pytest.mark.parametrize("kind", LATEST_KINDS)
def test_the_latest_releases_models_open_and_its_checkpoints_resume_to_them(kind, tmp_path):
    saved, done = shutil.copy(LATEST / f"{kind}.checkpoint", tmp_path), []
    expected, rows, options = (
        LATEST_EXPECTED[kind],
        released_table()[:6],
        {"tol": 0, "max_iters": 4},
    )
    resumed = fit_like_latest(
        kind, checkpoint=saved, resume=True, progress=lambda i, _: done.append(i), **options
    )
    assert done == [3, 4]
    opened = mw.load(LATEST / f"{kind}.npz")
    assert opened.history == expected["history"] and opened.settings == {}
    for model in (opened, resumed, fit_like_latest(kind, **options)):
        assert model.fit == pytest.approx(expected["fit"], rel=1e-9)
        assert model.predict(rows) == pytest.approx(expected["predictions"], rel=1e-8)
        if "surprise" in expected:
            assert model.score(rows)["surprise"].tolist() == pytest.approx(expected["surprise"])


@pytest.mark.parametrize("kind", ["als", "poisson", "completion"])
def test_a_released_checkpoint_of_a_search_resumes_from_its_model(kind, tmp_path):
    saved = shutil.copy(LATEST / f"{kind}-searched.checkpoint", tmp_path)
    assert (
        fit_like_latest(kind, checkpoint=saved, resume=True).fit > 0.95 * fit_like_latest(kind).fit
    )


@pytest.mark.parametrize("kind", ["als", "poisson", "tucker"])
def test_a_checkpoint_with_another_releases_working_state_goes_on_from_its_model(kind, tmp_path):
    stored, rows = (
        (LATEST / f"{kind}.checkpoint").read_bytes(),
        mw.read(LATEST / "table.bitif").shape[-1],
    )
    last_factor, path = stored.rindex(struct.pack("<II", rows, 2)), tmp_path / "c"
    path.write_bytes(resealed(stored, last_factor + 8 + 16 * rows, struct.pack("<Q", 99)))
    model = fit_like_latest(kind, tol=0, max_iters=4, checkpoint=path, resume=True)
    assert model.iterations == 4 and model.fit > LATEST_EXPECTED[kind]["fit"] - 1e-9


def test_the_latest_releases_pickles_open():
    x, *models = pickle.loads((LATEST / "objects.pickle").read_bytes())
    assert cells(x) == cells(mw.read(LATEST / "table.bitif"))
    for kind, model in zip(["als", "tucker"], models, strict=True):
        expected = LATEST_EXPECTED[kind]["predictions"]
        assert model.predict(released_table()[:6]) == pytest.approx(expected)
        assert model.settings == {}


def test_a_released_tensor_and_released_pickles_open():
    fresh = mw.from_frame(released_table(), ["user", "host", "time:1d"], "size")
    x, cp, tucker, summed = pickle.loads((RELEASED / "objects.pickle").read_bytes())
    assert cells(mw.read(RELEASED / "table.bitif")) == cells(x) == cells(fresh)
    assert summed.to_dense().sum() == released_table()["size"].sum()
    for kind, model in (("als", cp), ("tucker", tucker)):
        assert model.predict(released_table()[:6]) == pytest.approx(EXPECTED[kind]["predictions"])


@pytest.mark.parametrize("source", ["text", "dateutil", "pytz"])
def test_a_released_model_of_hours_keeps_the_zone_that_it_was_fitted_in(source):
    # Each was fitted to one row at 09:30+01:00.
    rows = pd.DataFrame({"a": "x", "t": ["2024-07-05 10:30+02:00", "2024-07-05 09:30+02:00"]})
    assert mw.load(RELEASED / f"hour-{source}.npz").predict(rows) == pytest.approx([1, 0])


def test_files_of_a_newer_version_are_refused_as_such(cli):
    for name, flags in {
        "tiled-1.bitif": [],
        "two-iterations-1.checkpoint": [STORED / "tiled-1.bitif", "--resume", "--checkpoint"],
    }.items():
        with open(name, "wb") as file:  # noqa: PTH123
            file.write(resealed((STORED / name).read_bytes(), 8, b"\x09"))
        message = cli.error("cp", *flags, name, "--rank", 1)
        assert "format version 9" in message and "newer modeweave" in message


@pytest.mark.parametrize("row", [3, 2**31, 2**32 - 1])
def test_a_bitif_with_a_valid_checksum_but_an_impossible_index_is_refused(tmp_path, row):
    path = tmp_path / "x.bitif"
    mw.write(mw.SparseTensor([[2]], [1], [3]), path)
    stored = path.read_bytes()
    first_row = len(stored) - 64 - 8  # The one level header ends the one block.
    assert stored[first_row : first_row + 4] == struct.pack("<I", 2)
    path.write_bytes(resealed(stored, first_row, struct.pack("<I", row)))
    with pytest.raises(ValueError, match="block 0 has an impossible index"):
        mw.read(path)
