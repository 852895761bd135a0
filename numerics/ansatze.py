"""What users may say about the ansatz of the Ricci-flat metric. A size left as None grows as needed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any, ClassVar

from hymkit.bridge.errors import InputError, SizeError
from hymkit.numerics.sampling_seeds import is_whole

MOST_SITES = 256  # Each site has arrays of its own, which the compiler has to unroll.


def _whole(value: Any, name: str, least: int = 1) -> int:
    if not is_whole(value) or value < least:
        raise InputError(f"Expected an integer of at least {least} for {name}=, found {value!r}.")
    return int(value)


def _positive(value: Any, name: str, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        raise InputError(f"Expected a number between 0 and {below} for {name}=, found {value!r}.")
    return float(value)


def _several(values: Any, name: str) -> tuple[Any, ...]:
    if not isinstance(values, tuple | list) or not values:
        raise InputError(f"Expected a list or tuple of numbers for {name}=, found {values!r}.")
    return tuple(values)


def _from_table(kind: Any, table: Mapping[str, Any]) -> Any:
    known = [field.name for field in fields(kind)]
    if unknown := [key for key in table if key not in known]:
        raise InputError(f"Expected options among {known} for {kind.__name__}, found {unknown[0]!r}.")
    return kind(**table)


def _store(options: Any, **checked: Any) -> None:
    for name, value in checked.items():
        object.__setattr__(options, name, value)


@dataclass(frozen=True, kw_only=True)
class Adam:
    """The tensor-network paper's loss and schedule, with its values as defaults.

    Stage i runs at `rates[i]` until `patience` epochs pass without a relative gain of `gains[i]` in the loss
    on the `validation` points. An epoch is one pass over `points` points. Gradients are cut to norm `clip`.
    """

    rates: tuple[float, ...] = (2e-4, 3e-5)
    gains: tuple[float, ...] = (5e-3, 3e-3)
    patience: int = 8
    batch: int = 1024
    clip: float = 2.0
    points: int = 196_608
    validation: int = 24_576

    def __post_init__(self) -> None:
        batch = _whole(self.batch, "batch", 2)
        _store(
            self,
            rates=tuple(_positive(rate, "rates") for rate in _several(self.rates, "rates")),
            gains=tuple(_positive(gain, "gains", 1) for gain in _several(self.gains, "gains")),
            patience=_whole(self.patience, "patience"),
            batch=batch,
            clip=_positive(self.clip, "clip"),
            points=_whole(self.points, "points", batch),
            validation=_whole(self.validation, "validation", batch),
        )
        if len(self.rates) != len(self.gains):
            raise InputError(f"Expected one of gains= for each of rates={self.rates}, found {self.gains}.")


@dataclass(frozen=True, kw_only=True)
class Ansatz:
    """`degree` is that of the sections: one positive integer for all projective factors, or one for each."""

    name: ClassVar[str]
    degree: int | tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.degree, tuple | list):
            _store(self, degree=tuple(_whole(k, "degree") for k in _several(self.degree, "degree")))
        elif self.degree is not None:
            _store(self, degree=_whole(self.degree, "degree"))


@dataclass(frozen=True, kw_only=True)
class Algebraic(Ansatz):
    """The full Hermitian family log(s h s^dagger), with h fitted to the Monge-Ampère equation."""

    name = "algebraic"


@dataclass(frozen=True, kw_only=True)
class Balanced(Ansatz):
    """The same family, with h the fixed point of Donaldson's iteration in the measure |Omega|^2."""

    name = "balanced"


@dataclass(frozen=True, kw_only=True)
class Trained(Ansatz):
    """An ansatz on top of a base metric of `degree`. `optimiser` is "gauss-newton", "adam" or an `Adam`."""

    optimiser: str | Adam = "gauss-newton"

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.optimiser
        if isinstance(given, Mapping):
            _store(self, optimiser=_from_table(Adam, given))
        elif not isinstance(given, Adam) and not (
            isinstance(given, str) and given in ("gauss-newton", "adam")
        ):
            raise InputError(f"Expected 'gauss-newton', 'adam' or an Adam for optimiser=, found {given!r}.")
        elif given == "adam":
            _store(self, optimiser=Adam())


@dataclass(frozen=True, kw_only=True)
class TensorNetwork(Trained):
    """log(|B s^m|^2 + epsilon |s|^2m), for a matrix-product operator B of m `sites` and this `bond`.

    Each site combines `dictionary` matrices, by default all d^2 matrix units. A smaller dictionary is trained
    too if `learned`.
    """

    name = "tensor-network"
    sites: int | None = None
    bond: int | None = None
    dictionary: int | None = None
    learned: bool = True
    epsilon: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, least in ("sites", 2), ("bond", 1), ("dictionary", 1):
            if getattr(self, name) is not None:
                _store(self, **{name: _whole(getattr(self, name), name, least)})
        if (self.sites or 0) > MOST_SITES:
            raise SizeError(
                f"Expected at most {MOST_SITES} sites, found {self.sites}. Raise degree= instead."
            )
        if not isinstance(self.learned, bool):
            raise InputError(f"Expected True or False for learned=, found {self.learned!r}.")
        _store(self, epsilon=_positive(self.epsilon, "epsilon", 1))


@dataclass(frozen=True, kw_only=True)
class Network(Trained):
    """The base potential plus a network of s s^dagger / |s|^2, with hidden layers of these `widths`."""

    name = "network"
    widths: tuple[int, ...] = (66, 66, 66)

    def __post_init__(self) -> None:
        super().__post_init__()
        _store(self, widths=tuple(_whole(width, "widths") for width in _several(self.widths, "widths")))


_KINDS: dict[str, type[Ansatz]] = {"auto": Algebraic}
_KINDS |= {kind.name: kind for kind in (Algebraic, Balanced, Network, TensorNetwork)}


def read_ansatz(given: Any) -> Ansatz:
    """From a name, an options object, or a table of a "name" and options."""
    if isinstance(given, Algebraic | Balanced | Network | TensorNetwork):
        return given
    table = dict(given) if isinstance(given, Mapping) else {"name": given}
    name = table.pop("name", None)
    if not isinstance(name, str) or name not in _KINDS:
        raise InputError(
            f"Expected an ansatz among {tuple(_KINDS)}, or options such as hk.TensorNetwork(sites=4), "
            f"found {given!r}."
        )
    return _from_table(_KINDS[name], table)


def describe(ansatz: str | Ansatz) -> str | dict[str, Any]:
    """Plain data that `read_ansatz` takes back."""
    return ansatz if isinstance(ansatz, str) else {"name": ansatz.name, **asdict(ansatz)}
