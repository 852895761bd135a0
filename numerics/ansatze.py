"""What users may say about the ansatz of each stage. A size left as None grows as needed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from hymkit.bridge.errors import InputError, SizeError
from hymkit.numerics.sampling_seeds import is_whole

MOST_SITES = 256  # Each site has arrays of its own, which the compiler has to unroll.


def _whole(value: Any, name: str, least: float = 1) -> int:
    if not is_whole(value) or value < least:
        bound = f" of at least {least}" if math.isfinite(least) else ""
        raise InputError(f"Expected an integer{bound} for {name}=, found {value!r}.")
    return int(value)


def _positive(value: Any, name: str, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        raise InputError(f"Expected a number between 0 and {below} for {name}=, found {value!r}.")
    return float(value)


def _several(values: Any, name: str) -> tuple[Any, ...]:
    if not isinstance(values, tuple | list) or not values:
        raise InputError(f"Expected a list or tuple of numbers for {name}=, found {values!r}.")
    return tuple(values)


def _require_flag(value: Any, name: str) -> None:
    if not isinstance(value, bool):
        raise InputError(f"Expected True or False for {name}=, found {value!r}.")


def _one_of(value: Any, name: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Expected one of {choices} for {name}=, found {value!r}.")


def _degree(value: Any, name: str, least: float) -> int | tuple[int, ...] | None:
    """One integer for all projective factors, or one for each."""
    if isinstance(value, tuple | list):
        return tuple(_whole(k, name, least) for k in _several(value, name))
    return None if value is None else _whole(value, name, least)


def for_each_factor(degree: int | tuple[int, ...], name: str, factors: int) -> np.ndarray:
    if np.shape(degree) not in ((), (factors,)):
        raise InputError(f"Expected one {name}=, or one for each of the {factors} factors, found {degree}.")
    return np.array(degree) * np.ones(factors, int)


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
class AdamW:
    """The HYM paper's optimiser. Its constant `rate` is by default 1e-4, and 2.5e-4 for harmonic forms."""

    rate: float | None = None
    decay: float = 1e-4
    batch: int = 1024

    def __post_init__(self) -> None:
        _store(
            self,
            rate=None if self.rate is None else _positive(self.rate, "rate"),
            decay=0.0 if self.decay == 0 else _positive(self.decay, "decay"),
            batch=_whole(self.batch, "batch"),
        )


@dataclass(frozen=True, kw_only=True)
class Ansatz:
    """`degree` is that of the sections in the Kähler potential: one for all factors, or one for each."""

    name: ClassVar[str]
    degree: int | tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        _store(self, degree=_degree(self.degree, "degree", 1))


@dataclass(frozen=True, kw_only=True)
class Twisted(Ansatz):
    """On a bundle it has the sections of V(twist) if V is a cokernel, and else those of V*(twist)."""

    twist: int | tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _store(self, twist=_degree(self.twist, "twist", -math.inf))


@dataclass(frozen=True, kw_only=True)
class Algebraic(Ansatz):
    """The full Hermitian family log(s h s^dagger), with h fitted to the Monge-Ampère equation."""

    name = "algebraic"


@dataclass(frozen=True, kw_only=True)
class Balanced(Twisted):
    """The same family, with h the fixed point of Donaldson's iteration in the measure |Omega|^2."""

    name = "balanced"


@dataclass(frozen=True, kw_only=True)
class Trained(Ansatz):
    """`optimiser` is "gauss-newton", "adam" or an `Adam`, or for a `Network` "adamw" or an `AdamW`."""

    optimiser: str | Adam | AdamW = "gauss-newton"

    def __post_init__(self) -> None:
        super().__post_init__()
        given: Any = self.optimiser
        kinds: dict[str, type] = {"adam": Adam, **({"adamw": AdamW} if isinstance(self, Network) else {})}
        if isinstance(given, Mapping):
            table = dict(given)
            name = table.pop(
                "name", "adamw" if "adamw" in kinds and table.keys() & {"rate", "decay"} else "adam"
            )
            _one_of(name, "the optimiser's name", tuple(kinds))
            _store(self, optimiser=_from_table(kinds[name], table))
        elif type(given) not in kinds.values():
            _one_of(given, "optimiser", ("gauss-newton", *kinds))
            _store(self, optimiser=kinds[given]() if given in kinds else given)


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
        _require_flag(self.learned, "learned")
        _store(self, epsilon=_positive(self.epsilon, "epsilon", 1))


@dataclass(frozen=True, kw_only=True)
class Network(Trained, Twisted):
    """Networks of z z^dagger / |z|^2, whose hidden `widths` are by default the HYM paper's at each stage.

    With a `degree`, the Kähler potential is instead a base potential plus a network of s s^dagger / |s|^2.
    `head` is "linear", "ldl", "low-rank" with `rank` columns, or "kronecker" with `rank` terms; by default
    "linear" if that fits. The Abelian stage has the `objective` "variance" or "codifferential", and starts
    `from_kahler`, the Kähler potential, or else from Fubini-Study. The sections that correct the harmonic
    forms lie `extra_twist` above their lowest twist.
    """

    name = "network"
    widths: tuple[int, ...] | None = None
    head: str | None = None
    rank: int | None = None
    objective: str = "variance"
    from_kahler: bool = True
    extra_twist: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.widths is not None:
            _store(self, widths=tuple(_whole(width, "widths") for width in _several(self.widths, "widths")))
        _store(self, extra_twist=_whole(self.extra_twist, "extra_twist", 0))
        if self.head is not None:
            _one_of(self.head, "head", ("linear", "low-rank", "ldl", "kronecker"))
        _require_flag(self.from_kahler, "from_kahler")
        _one_of(self.objective, "objective", ("codifferential", "variance"))
        if self.rank is not None and self.head not in ("low-rank", "kronecker"):
            raise InputError(f"Expected head='low-rank' or 'kronecker' with rank=, found head={self.head!r}.")
        if self.rank is not None:
            _store(self, rank=_whole(self.rank, "rank"))

    def require_any_stage(self) -> None:
        if isinstance(self.optimiser, Adam):
            raise InputError(
                "Expected optimiser='gauss-newton' or 'adamw' beyond the Ricci-flat metric, found 'adam', "
                "whose loss is that of the Monge-Ampère equation."
            )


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
            f"Expected an ansatz among {tuple(_KINDS)}, or options such as hk.Network(twist=2), "
            f"found {given!r}."
        )
    return _from_table(_KINDS[name], table)


def describe(ansatz: str | Ansatz) -> str | dict[str, Any]:
    """Plain data that `read_ansatz` takes back."""
    return ansatz if isinstance(ansatz, str) else {"name": ansatz.name, **asdict(ansatz)}
