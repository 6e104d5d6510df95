import pytest
from helpers import Command
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def simd(request, monkeypatch):
    from modeweave import _core

    monkeypatch.setenv("MODEWEAVE_SIMD", request.param)
    if request.param not in _core.devices()[0][2]:
        pytest.skip(f"this CPU has no {request.param}")


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capfd)
