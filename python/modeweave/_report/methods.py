"""A paragraph on how a model was fitted, from its settings."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from .page import TIMES

METHODS = {
    "ALS": "alternating least squares",
    "HALS": "hierarchical alternating least squares",
    "HOOI": "higher-order orthogonal iteration",
    "N-PLS": "Bro's algorithm, on centred data",
}
CONSTRAINTS = {
    "nonnegative": "non-negative",
    "simplex": "on the simplex",
    "l1": "sparse",
    "cyclic": "smooth and cyclic",
}


def methods_text(
    kind: str, shape: Sequence[int], names: list[str], used: dict[str, Any], results: list[str]
) -> str:
    """`results` are further sentences, with no full stops."""
    sizes = TIMES.join(f"{size:,}" for size in shape)
    said = [f"The data had the shape {sizes}" + f" ({TIMES.join(names)})" * (names[0] != "mode 0")]
    steps = {"center": "centred across", "scale": "scaled to a root mean square of 1 within"}
    if done := [
        f"{text} {names[used[key]]}" for key, text in steps.items() if used.get(key) is not None
    ]:
        said.append(f"It was {', and then '.join(done)}")
    method = f", by {METHODS.get(used['method'], used['method'])}" if "method" in used else ""
    is_a_word = kind[:2].istitle() and kind[1] != "-"
    kind = kind[0].lower() + kind[1:] if is_a_word else kind
    said.append(f"The model, {kind}, was fitted with modeweave {version('modeweave')}{method}")
    for mode, own in used.get("constraints", {}).items():
        words = " and ".join(CONSTRAINTS.get(name, name) for name in own)
        said.append(f"The loadings of {names[int(mode)]} were constrained to be {words}")
    conditional = {
        "Missing cells were left out of the loss": used.get("missing") == "unknown",
        "Each cell's loss was weighted": used.get("weighted"),
        "A penalty on the factors was learnt from the data": isinstance(used.get("penalty"), dict),
        f"The factors had an L2 penalty of {used.get('reg')}": used.get("reg"),
        f"The factors had an L1 penalty of {used.get('l1')}": used.get("l1"),
        f"It was cross-validated in {used.get('folds')} folds": used.get("folds"),
        f"The best of {used.get('starts')} starts was kept": used.get("starts", 1) > 1,
        f"The seed was {used.get('seed')}"
        + f", and the tolerance {used.get('tol')}" * ("tol" in used): "seed" in used,
    }
    return (
        ". ".join([*said, *(text for text, holds in conditional.items() if holds), *results]) + "."
    )
