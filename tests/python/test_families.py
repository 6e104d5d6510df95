"""A family that is only registered can be saved, loaded, drawn and run as a command."""

from dataclasses import dataclass

import modeweave as mw
import numpy as np
import pytest
from modeweave._models import families
from modeweave._models.factor_model import FactorModel
from modeweave._tensors.opening import opened


@dataclass(frozen=True, eq=False)
class MeansModel(FactorModel):
    """A level, plus an effect of each label."""

    _family = "Means"
    level: float
    factors: list
    history: list
    stop_reason: str
    _labelling: object
    missing: str = "zero"
    nonnegative: bool = False
    _warnings: tuple = ()
    _settings: str = "{}"
    _validation: tuple = ()

    def _values_at(self, cells, resources):
        return self.level + sum(f[rows, 0] for f, rows in zip(self.factors, cells.T, strict=True))

    def _stored_arrays(self):
        return {"level": self.level}

    @classmethod
    def _stored_fields(cls, stored, factors):
        return {"level": stored["level"].item()}


def means(x, shrinkage: float = 0.0):
    cells = opened(x, "zero", None).cells
    effects = [(1 - shrinkage) * (cells.mean(axis) - cells.mean())[:, None] for axis in (1, 0)]
    return MeansModel(cells.mean(), effects, [1.0], "converged", None)


@pytest.fixture
def registered():
    families.family(MeansModel)(means)
    yield
    del families.FAMILIES["means"]


def test_a_registered_family_has_files_pages_and_commands(registered, cli, tmp_path):
    x = np.add.outer([1.0, 2, 6], [10, 20])
    np.save("x.npy", x)
    cli.json("means", "x.npy", "--shrinkage", 0.5, "--out", "m.npz", "--report", "m.html")
    model = mw.load("m.npz")
    assert isinstance(model, MeansModel)
    np.testing.assert_allclose(model.to_dense(), (x + x.mean()) / 2)
    assert "Means" in (tmp_path / "m.html").read_text()
    results = cli.json("predict", "m.npz", "x.npy")["results"]
    assert [row["prediction"] for row in results] == pytest.approx(model.to_dense().ravel())
    assert "this is a Means model, and only CP models score" in cli.error("score", "m.npz", "x.npy")
