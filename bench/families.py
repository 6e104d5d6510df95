"""PARAFAC2 and tensor trains beside TensorLy, and PARAFAC2 of sparse slices."""

import resource
from argparse import Namespace
from statistics import median

import modeweave as mw
import numpy as np
import scipy.sparse
import tensorly
from markdown_tables import PAGES, markdown, number
from matplotlib import pyplot
from tensorly import decomposition
from tensorly.parafac2_tensor import parafac2_to_slices
from timing import timed


def error_of(estimates, slices):
    return np.linalg.norm(np.vstack(estimates) - np.vstack(slices)) / np.linalg.norm(
        np.vstack(slices)
    )


def beside(name, slices, ours, theirs):
    """Each of the two takes a seed, and gives a function for its estimates."""
    own, other = [], []
    for seed in range(5):
        own.append(timed(ours, seed))
        other += [timed(theirs, seed)] if seed < 3 else []
    errors = [[error_of(expand(), slices) for expand, _ in runs] for runs in (own, other)]
    seconds = [median(time for _, time in runs) for runs in (own, other)]
    figures = [f"{max(errors[0]):.4f}", f"{median(errors[1]):.4f}", f"{seconds[0]:.3f}"]
    return [name, *figures, number(seconds[1] / seconds[0])]


def parafac2_row(name, slices, rank):
    def theirs(seed):
        model = decomposition.parafac2(slices, rank, random_state=seed)
        return lambda: parafac2_to_slices(model)

    return beside(name, slices, lambda seed: mw.parafac2(slices, rank, seed=seed).to_dense, theirs)


def other_families(args: Namespace) -> str:
    folder = args.data
    cells, pines = np.load(folder / "cells.npz"), tensorly.datasets.load_indian_pines().tensor
    logs = np.log1p(1e3 * cells["x"] / cells["x"].sum(1, keepdims=True))
    samples = [(logs - logs.mean(0))[cells["slice"] == name] for name in np.unique(cells["slice"])]
    runs, ranks = (
        list(np.load(folder / "hplc.npz")["x"].astype(float)),
        mw.tensor_train(pines, 0.03).ranks,
    )
    return markdown(
        [
            ["Relative error", "Ours", "TensorLy's", "Our seconds", "Times sooner"],
            parafac2_row("PARAFAC2 of the chromatograms, rank 4", runs, 4),
            parafac2_row("PARAFAC2 of the cells, rank 10", samples, 10),
            beside(
                "A tensor train of Indian Pines",
                pines,
                lambda _: mw.tensor_train(pines, 0.03).to_dense,
                lambda _: decomposition.tensor_train(pines, list(ranks)).to_tensor,
            ),
        ]
    )


def shifting_peak(args: Namespace) -> str:
    hplc = np.load(args.data / "hplc.npz")
    chosen = (hplc["time"] >= 13.35) & (hplc["time"] <= 14.35)
    x = hplc["x"][:, chosen].astype(float)
    x -= x.min(axis=1, keepdims=True)
    model = mw.parafac2(x, 1)
    scores = model.factors[0][:, 0] * model.weights[0]
    figure, (left, middle, right) = pyplot.subplots(1, 3, figsize=(9, 2.6), layout="constrained")
    for number_of_run, profile in enumerate(model.profiles):
        left.plot(hplc["time"][chosen], profile * scores[number_of_run])
    middle.plot(hplc["wavelength"], model.factors[2], color="black")
    right.bar(np.arange(len(x)), scores, color=[f"C{k}" for k in range(len(x))])
    left.set(title="Each run's profile", xlabel="minutes")
    middle.set(title="The shared spectrum", xlabel="nm")
    right.set(title="Amounts", xlabel="run")
    figure.savefig(PAGES / "hplc.png", dpi=90)
    return (
        "The peak between 13.35 and 14.35 minutes has each run's least value at each wavelength "
        "taken away, as its baseline.\nOne PARAFAC2 component then explains "
        f"{model.explained_variance:.2%}, and one of CP {mw.cp(x, 1).explained_variance:.2%}.\n"
        f"The two replicates' scores differ by {abs(scores[0] / scores[1] - 1):.1%}."
    )


def sparse_slices(_: Namespace) -> str:
    rng, slices, rows = np.random.default_rng(0), [], [["Slices, at rank 20", "Seconds", "Peak MB"]]
    for count in (10, 100):
        while len(slices) < count:
            cells = np.flatnonzero(rng.random(2000**2, np.float32) < 0.05)
            places = np.divmod(cells.astype(np.int32), 2000)
            slices.append(scipy.sparse.csr_array((rng.random(len(cells)), places), (2000, 2000)))
        seconds = timed(mw.parafac2, slices, 20)[1]
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        rows.append([str(count), number(seconds), number(memory)])
    return markdown(rows)
