"""The constraints, beside TensorLy, and Tucker with gaps."""

from argparse import Namespace
from statistics import median

import modeweave as mw
import numpy as np
from markdown_tables import markdown, number
from modeweave._tensors.opening import read_array
from timing import race

RANK, SEEDS = 3, 20


def spectra(seed: int, is_sparse: bool = False) -> tuple[np.ndarray, list[np.ndarray]]:
    """Overlapping peaks, or a few lines, along mode 1, under noise with the signal's norm."""
    rng, grid = np.random.default_rng(seed), np.linspace(0, 1, 100)[:, None]
    peaks = np.exp(-(((grid - rng.uniform(0.2, 0.8, RANK)) / rng.uniform(0.05, 0.15, RANK)) ** 2))
    if is_sparse:
        peaks = rng.random(peaks.shape) * (rng.random(peaks.shape) < 0.1)
    factors = [rng.gamma(1, 1, (15, RANK)), peaks, rng.gamma(1, 1, (12, RANK))]
    clean = np.einsum("ir,jr,kr->ijk", *factors)
    return clean + np.sqrt(np.mean(clean**2)) * rng.standard_normal(clean.shape), factors


def recovery(_: Namespace) -> str:
    rows = [["Constraint on the spectra", "Mismatch with it", "without", "Seeds in which it wins"]]
    for name in ("nonnegative", "simplex", "unimodal", "smooth", "l1"):
        pairs = []
        for seed in range(SEEDS):
            x, factors = spectra(seed, name == "l1")
            models = [mw.cp(x, RANK, constraints=limits, seed=seed) for limits in ({1: name}, None)]
            pairs.append([1 - mw.match(m, (None, factors), skip=[0, 2]).score for m in models])
        wins = sum(bound < free for bound, free in pairs)
        medians = [f"{median(own):.4f}" for own in zip(*pairs, strict=True)]
        rows.append([name, *medians, f"{wins} of {SEEDS}"])
    return markdown(rows)


def beside_tensorly(x: np.ndarray, name: str) -> list[str]:
    """TensorLy gets the fewest iterations that come within 1e-4 of its own last fit."""
    import tensorly as tl
    from tensorly.decomposition import constrained_parafac

    is_unimodal = name == "unimodal"
    limits = {"unimodality": {1: True}} if is_unimodal else {"non_negative": True}

    def theirs(iterations: int) -> float:
        model = constrained_parafac(x, RANK, n_iter_max=iterations, random_state=0, **limits)
        return 1 - np.linalg.norm(x - tl.cp_to_tensor(model)) / np.linalg.norm(x)

    def ours() -> float:
        return mw.cp(
            x, RANK, constraints={1: name} if is_unimodal else None, nonnegative=not is_unimodal
        ).fit

    target = theirs(100)
    enough = next(n for n in (5, 10, 15, 20, 30, 50, 70, 100) if theirs(n) > target - 1e-4)
    times = race(
        {"ours": ours, "whole": lambda: theirs(100), "enough": lambda: theirs(enough)}, 5, 20, 0.2
    )
    ratios = [number(times[kind] / times["ours"]) for kind in ("whole", "enough")]
    return [f"{ours():.5f}", f"{target:.5f}", number(1000 * times["ours"]), *ratios]


def constrained_fits(args: Namespace) -> str:
    header = ["Rank 3", "Our fit", "TensorLy's", "Our ms", "Times sooner", "if it stops early"]
    arrays = {
        "Amino acids": read_array(args.data / "aminoacids.mat", None, (3,)),
        "Noisy peaks": spectra(0)[0],
    }
    rows = [
        [f"{title}, {name}", *beside_tensorly(np.ascontiguousarray(x), name)]
        for title, x in arrays.items()
        for name in ("nonnegative", "unimodal")
    ]
    return markdown([header, *rows])


def tucker_gaps(_: Namespace) -> str:
    rows = [["Half of 40 x 30 x 20 hidden, ranks 5, 4, 3", "Median relative error", "Worst"]]
    for name, draw in (("Signed", "standard_normal"), ("Non-negative", "random")):
        errors = []
        for seed in range(SEEDS):
            numbers = getattr(rng := np.random.default_rng(seed), draw)
            factors = map(numbers, [(40, 5), (30, 4), (20, 3)])
            x = np.einsum("abc,ia,jb,kc->ijk", numbers((5, 4, 3)), *factors, optimize=True)
            seen = np.where(rng.random(x.shape) < 0.5, x, np.nan)
            model = mw.tucker(seen, (5, 4, 3), missing="unknown", nonnegative=draw == "random")
            errors.append(np.linalg.norm(model.to_dense() - x) / np.linalg.norm(x))
        rows.append([name, f"{median(errors):.1e}", f"{max(errors):.1e}"])
    return markdown(rows)
