"""The families of models, which files and commands look up by name."""

import json
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, NamedTuple, TypeVar

from .._common.arguments import Array
from .._tensors.labels import Labelling
from .factor_model import FactorModel

Model = TypeVar("Model", bound=FactorModel)
Fit = TypeVar("Fit", bound=Callable[..., FactorModel])


@dataclass(frozen=True, eq=False, repr=False)
class FamilyModel(FactorModel):
    """The fields that every model has. A family adds its own, as keywords."""

    factors: list[Array]
    history: list[float]
    """The fit after each iteration."""
    stop_reason: str
    _labelling: Labelling | None
    _: KW_ONLY
    missing: str = "zero"
    nonnegative: bool = False
    _warnings: tuple[str, ...] = ()
    _settings: str = "{}"
    _validation: tuple[float, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        """Without what it has cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self._outline()[0]}, shape={self.shape}, fit={self.fit:.6g})"
        )


class Family(NamedTuple):
    model: type[FactorModel]
    # Its first argument is the tensor. The others are the options, and its command's flags.
    fit: Callable[..., FactorModel]
    has_command: bool = True


FAMILIES: dict[str, Family] = {}


def family(model: type[FactorModel], has_command: bool = True) -> Callable[[Fit], Fit]:
    """Registers the function that fits this kind of model. Its command has the same name."""

    def register(fit: Fit) -> Fit:
        FAMILIES[model._family.lower()] = Family(model, fit, has_command)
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
