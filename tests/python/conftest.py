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


@pytest.fixture
def gpu():
    from modeweave import _core

    _, available, detail = _core.devices()[1]
    if not available:
        pytest.skip(f"no GPU: {detail}")


@pytest.fixture(params=["cpu", "cuda-batched", "cuda-streamed"])
def on(request):
    """The options that run a tubal call on each back end."""
    if request.param == "cpu":
        return {}
    request.getfixturevalue("gpu")
    return {"device": "cuda", "scheme": request.param.removeprefix("cuda-")}
