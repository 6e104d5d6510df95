from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Fit: TypeAlias = tuple[
    _Array,
    list[_Array],
    list[float],
    str,
    float,
    float,
    float,
    float | None,
    list[float],
    list[str],
]
_TuckerFit: TypeAlias = tuple[_Array, list[_Array], list[float], str]

class Device(Enum):
    cpu = 0

class Duplicates(Enum):
    sum = 0

class Traversal(Enum):
    auto = 0

class Resources:
    def __init__(self, threads: int, device: Device, card: int | None, /) -> None: ...

class BuildOptions:
    duplicates: Duplicates
    def __init__(
        self, duplicates: Duplicates, traversal: Traversal, modes: list[int], threads: int, /
    ) -> None: ...

class Tensor:
    shape: list[int]
    nnz: int
    nbytes: int
    traversal: Traversal
    is_float32: bool
    @property
    def card(self) -> int | None: ...
    def to(self, on: Resources, /) -> Tensor: ...
    def index_bytes(self, threads: int, /) -> dict[str, int]: ...
    def to_coo(self, threads: int, /) -> tuple[_Array, _Array]: ...

class TnsParser:
    def __init__(
        self, index_base: int | None, options: BuildOptions, name: Path, spill_beside: Path | None
    ) -> None: ...
    def write_bitif(
        self, path: Path, budget: int, options: BuildOptions, /
    ) -> tuple[list[int], int]: ...
    def feed(self, chunk: bytes, /) -> None: ...
    def to_tensor(self) -> Tensor: ...
    def report(self, note: Callable[[str], object], /) -> None: ...

class CellSums:
    def __init__(self, order: int, averages: bool, /) -> None: ...
    def add(self, codes: list[_Array], values: _Array | None) -> None: ...
    def to_tensor(
        self,
        numberings: list[tuple[int, _Array]],
        shape: list[int],
        is_float32: bool,
        options: BuildOptions,
        /,
    ) -> Tensor: ...

class LabelCodes:
    def add(self, labels: _Array, offsets: _Array, kind: str, /) -> tuple[_Array, _Array]: ...

class AtomicFile:
    descriptor: int
    def __init__(self, path: Path, /) -> None: ...
    def commit(self) -> None: ...
    def close(self) -> None: ...

class _Fibers:
    shape: list[int]
    mode: int
    coords: _Array
    values: _Array
    def __init__(self, shape: list[int], mode: int, coords: _Array, values: _Array) -> None: ...
    def to_dense(self) -> _Array: ...

class Fibers32(_Fibers): ...
class Fibers64(_Fibers): ...

class _TtvPlan:
    def __init__(self, x: Tensor, mode: int, resources: Resources, /) -> None: ...
    def __call__(self, vector: _Array, /) -> Tensor: ...

class TtvPlan32(_TtvPlan): ...
class TtvPlan64(_TtvPlan): ...

class Loss(Enum):
    gaussian = 0

class LeftOut(Enum):
    zeros = 0

class Missing(Enum):
    zero = 0

class Constraint:
    def __init__(
        self,
        mode: int,
        nonnegative: bool,
        unimodal: bool,
        simplex: bool,
        smooth: bool,
        l1: float | None,
        positions: list[float],
        period: float,
    ) -> None: ...

class CpOptions:
    constraints: list[Constraint]
    smoothness: float | None
    seed: int
    max_iters: int
    tol: float
    mode_order: list[int]
    loss: Loss
    nonnegative: bool
    missing: Missing
    reg: float | None
    l1: float
    frozen: list[int]
    validation: float
    checkpoint: Path
    resume: bool
    starts: int | None
    svd_start: bool
    huber_delta: float | None

class CpSettings:
    core: list[float]
    def __init__(
        self,
        options: CpOptions,
        init: Sequence[_Array],
        progress: Callable[[int, float], object] | None,
    ) -> None: ...

class DataModel:
    def __init__(
        self,
        loss: Loss,
        nonnegative: bool,
        missing: Missing,
        noise: float,
        reg: float | None,
        l1: float,
        huber_delta: float | None,
        column_norms: Sequence[float],
        constraints: list[Constraint],
    ) -> None: ...

class Model:
    def __init__(self, weights: _Array, factors: list[_Array], data: DataModel, /) -> None: ...
    def project(self, x: Tensor | _Array, mode: int, on: Resources, /) -> _Array: ...
    def slice_errors(self, x: Tensor | _Array, mode: int, on: Resources, /) -> _Array: ...
    def strangest(
        self, x: Tensor | _Array, count: int, on: Resources, /
    ) -> list[tuple[list[int], float, float, float]]: ...
    def core_consistency(self, x: Tensor, on: Resources, /) -> float: ...
    def shares(self) -> list[float]: ...

WHOLE_MODE: int
UNSEEN: int
AVERAGE: int
EVERY: int
LEAST_COUNTS_FOR_OVERDISPERSION: int

class Scorer:
    def __init__(self, model: Model, marginals: list[_Array], /) -> None: ...
    def score(
        self, cells: _Array, observed: _Array | None, on: Resources
    ) -> tuple[_Array, _Array, _Array]: ...
    def component_sums(self) -> list[float]: ...
    def bursts(
        self,
        cells: _Array,
        windows: _Array,
        counts: _Array,
        modes: list[int],
        exposures: list[_Array],
        ticks: _Array,
        ticks_per_window: int,
        seconds: float,
        on: Resources,
        /,
    ) -> tuple[_Array, _Array, _Array]: ...
    def top(
        self,
        mode: int,
        queries: _Array,
        count: int,
        given: list[int],
        excluded: _Array,
        on: Resources,
        /,
    ) -> tuple[_Array, _Array]: ...

def fill(
    cells: _Array,
    shape: list[int],
    seed: int,
    keep_gaps: int | None,
    progress: Callable[[int, float], object] | None,
    on: Resources,
) -> tuple[_Array, float, list[tuple[str, float, float]], list[str]]: ...
def choose_tubes(
    cells: _Array, shape: list[int], axes: list[int], basis: TubeBasis | None, on: Resources
) -> tuple[list[int], TubeBasis, _Array, float]: ...
def marginals(x: Tensor, missing: Missing, /) -> list[_Array]: ...
def row_means(x: Tensor, rows: list[_Array], squares: float, /) -> tuple[int, _Array, float]: ...
def update(
    model: Model, x: Tensor, forget: float, fit: float, marginals: list[_Array], on: Resources, /
) -> tuple[_Fit, list[_Array]]: ...
def default_threads() -> int: ...
def is_likelihood(loss: Loss, /) -> bool: ...
def support() -> list[tuple[str, bool, bool, bool]]: ...
def devices() -> list[tuple[str, bool, str]]: ...
def build(coords: _Array, values: _Array, shape: list[int], options: BuildOptions, /) -> Tensor: ...
def read(path: Path, options: BuildOptions, mmap: bool, /) -> Tensor: ...
def stored_labels(x: Tensor, /) -> bytes: ...
def write(x: Tensor, path: Path, labels: str, /) -> None: ...
def stream_tns(x: Tensor, sink: Callable[[bytes], object], /) -> None: ...
def ttv(
    x: Tensor, vectors: list[_Array], modes: list[int], resources: Resources, /
) -> Tensor | float: ...
def set_cuda_library_folders(folders: list[str], /) -> None: ...
def ttv_on_card(x: Tensor, vectors: list[Any], modes: list[int], on: Resources, /) -> Tensor: ...
def ttm_on_card(x: Tensor, matrix: Any, mode: int, on: Resources, /) -> tuple[Any, Any]: ...
def mttkrp_on_card(x: Tensor, factors: list[Any], mode: int, on: Resources, /) -> Any: ...
def ttm(x: Tensor, matrix: _Array, mode: int, resources: Resources, /) -> _Fibers: ...
def mttkrp(x: Tensor, factors: list[_Array], mode: int, resources: Resources, /) -> _Array: ...
def from_dense(cells: _Array, shape: list[int], left_out: LeftOut, threads: int, /) -> Tensor: ...
def to_bytes(x: Tensor, labels: str, /) -> bytes: ...
def from_bytes(bitif: bytes, /) -> Tensor: ...
def cp_float32(x: Tensor, rank: int, settings: CpSettings, on: Resources, /) -> _Fit: ...
def cp_float64(x: Tensor, rank: int, settings: CpSettings, on: Resources, /) -> _Fit: ...
def cp_dense(
    cells: _Array, shape: list[int], rank: int, settings: CpSettings, on: Resources, /
) -> _Fit: ...
def share(
    comm: Any,
    source: Tensor | Path | tuple[Path, Callable[[], bytes]],
    index_base: int | None,
    options: BuildOptions,
    mmap: bool,
    note: Callable[[str], object],
) -> Tensor: ...
def require_same_file(comm: Any, path: Path, /) -> None: ...
def cp_of_share_float32(
    comm: Any, x: Tensor, rank: int, settings: CpSettings, on: Resources, /
) -> tuple[_Fit, int]: ...
def cp_of_share_float64(
    comm: Any, x: Tensor, rank: int, settings: CpSettings, on: Resources, /
) -> tuple[_Fit, int]: ...
def standard_form(factors: list[_Array], /) -> _Fit: ...
def choose_rank(
    x: Tensor, ranks: list[int], seeds: int, float32: bool, settings: CpSettings, on: Resources, /
) -> tuple[int, str, list[tuple[int, float, float, float, float]]]: ...
def tucker(
    x: Tensor, ranks: list[int], float32: bool, settings: CpSettings, on: Resources, /
) -> _TuckerFit: ...
def tucker_of_share(
    comm: Any, x: Tensor, ranks: list[int], float32: bool, settings: CpSettings, on: Resources, /
) -> _TuckerFit: ...
def predict_tucker(
    core: _Array, factors: list[_Array], coords: _Array, on: Resources, /
) -> _Array: ...
def tucker_to_dense(core: _Array, factors: list[_Array], /) -> _Array: ...
def tucker_slice_errors(
    core: _Array, factors: list[_Array], missing: Missing, x: Tensor, mode: int, on: Resources, /
) -> _Array: ...
def leverages(factor: _Array, /) -> _Array: ...
def match(a: list[_Array], b: list[_Array], /) -> tuple[float, _Array]: ...
def to_dense(weights: _Array, factors: list[_Array], loss: Loss, on: Resources, /) -> _Array: ...
def predict(
    weights: _Array, factors: list[_Array], loss: Loss, coords: _Array, on: Resources, /
) -> _Array: ...
def export_splatt(weights: _Array, factors: list[_Array], directory: Path, /) -> None: ...

class Scalar(Enum):
    float64 = 1

class NamedTransform(Enum):
    fft = 0

class TubeBasis(Enum):
    fft = 0

class Scheme(Enum):
    auto = 0

class TubalSettings:
    def __init__(self, by: NamedTransform | _Array, on: Resources, scheme: Scheme, /) -> None: ...

class SvdOptions:
    def __init__(self, rank: int, full: bool, exact: bool, seed: int, /) -> None: ...

class Spectrum:
    shape: list[int]
    scalar: Scalar
    def to_tensor(self) -> Any: ...

# Each takes spectra, or arrays with TubalSettings last.
t_product: Callable[..., Any]
t_solve: Callable[..., Any]
t_transpose: Callable[..., Any]
t_inv: Callable[..., Any]
t_normalize: Callable[..., Any]
t_spectral_norm: Callable[..., Any]
t_nuclear_norm: Callable[..., Any]
t_svd: Callable[..., Any]
t_qr: Callable[..., Any]
t_rank: Callable[..., Any]

def t_spectrum(a: Any, settings: TubalSettings, /) -> Spectrum: ...
def t_fft(a: Any, inverse: bool, settings: TubalSettings, /) -> Any: ...
def t_eye(n: int, length: int, scalar: Scalar, by: NamedTransform | _Array, /) -> _Array: ...
def t_compress(
    a: Any, svd: SvdOptions, error: float | None, settings: TubalSettings, /
) -> tuple[tuple[Any, Any, Any], float]: ...
def t_recover(
    a: Any,
    completion: bool,
    max_iters: int,
    tol: float | None,
    sparsity: float | None,
    adapt_sparsity: bool,
    channels: int,
    progress: Callable[[int, float], object] | None,
    settings: TubalSettings,
    /,
) -> tuple[Any, Any, bool, int, float, int, float, list[list[int]]]: ...
