"""The families of models, which files and commands look up by name."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .factor_model import FactorModel

Model = TypeVar("Model", bound=FactorModel)
Fit = TypeVar("Fit", bound=Callable[..., FactorModel])


class Family(NamedTuple):
    model: type[FactorModel]
    # Its first argument is the tensor. The others are the options, and its command's flags.
    fit: Callable[..., FactorModel]


FAMILIES: dict[str, Family] = {}


def family(model: type[FactorModel]) -> Callable[[Fit], Fit]:
    """Registers the function that fits this kind of model."""

    def register(fit: Fit) -> Fit:
        FAMILIES[model._family.lower()] = Family(model, fit)
        return fit

    return register


def expect(model: FactorModel, kind: type[Model], doing: str) -> Model:
    if not isinstance(model, kind):
        raise ValueError(f"this is a {model._family} model, and only {kind._family} models {doing}")
    return model


def settings_text(options: dict[str, Any], used: dict[str, Any]) -> str:
    """The engine names a part of a setting as in "penalty/0"."""
    settings: dict[str, Any] = options | {"moves": {}}
    for path, value in used.items():
        name, _, part = path.partition("/")
        if part:
            if not isinstance(settings.get(name), dict):
                settings[name] = {}
            settings[name][part] = value
        else:
            settings[name] = value
    return json.dumps(settings)
