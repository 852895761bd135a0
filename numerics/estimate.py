"""A measured number, or an array of them, with its error."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hymkit.bridge.errors import InputError


def read_only(values: ArrayLike) -> np.ndarray:
    """A NumPy copy that cannot be written into."""
    array = np.array(values)
    array.setflags(write=False)
    return array


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Estimate:
    """`value` with the standard deviation `error`, of the same shape. Prints as 0.980(2).

    Scalars are Python numbers, and arrays are read-only. The error of a complex value is real: the root of
    E|value - truth|^2.
    """

    value: Any
    error: Any

    def __init__(self, value: ArrayLike, error: ArrayLike) -> None:
        values, errors = np.asarray(value), np.asarray(error)
        if values.dtype.kind not in "biufc" or errors.dtype.kind not in "iuf" or np.any(errors < 0):
            raise InputError(f"expected numbers with real errors >= 0, found {value!r} with error {error!r}")
        try:
            errors = np.broadcast_to(errors, values.shape)
        except ValueError:
            raise InputError(
                f"expected one error, or errors of the value's shape {values.shape}, found {errors.shape}"
            ) from None
        values = values.astype(complex if values.dtype.kind == "c" else float)
        for name, array in (("value", values), ("error", errors.astype(float))):
            object.__setattr__(self, name, read_only(array) if array.ndim else array.item())

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.value)

    @property
    def real(self) -> Estimate:
        return Estimate(np.real(self.value), self.error)

    @property
    def imag(self) -> Estimate:
        return Estimate(np.imag(self.value), self.error)

    def __getitem__(self, index: Any) -> Estimate:
        return Estimate(np.asarray(self.value)[index], np.asarray(self.error)[index])

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator[Estimate]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return True

    def __abs__(self) -> Estimate:
        return Estimate(np.abs(self.value), self.error)

    def __mul__(self, factor: complex) -> Estimate:
        """By an exact number. Two estimates may be correlated, so they do not combine."""
        if not isinstance(factor, Number):
            return NotImplemented
        return Estimate(self.value * factor, self.error * abs(factor))

    __rmul__ = __mul__

    def __truediv__(self, divisor: complex) -> Estimate:
        return self * (1 / divisor) if isinstance(divisor, Number) else NotImplemented

    def __lt__(self, bound: Any) -> Any:
        """Comparisons are of the value alone."""
        return self.value < bound

    def __le__(self, bound: Any) -> Any:
        return self.value <= bound

    def __gt__(self, bound: Any) -> Any:
        return self.value > bound

    def __ge__(self, bound: Any) -> Any:
        return self.value >= bound

    def __float__(self) -> float:
        return float(self.value)

    def __complex__(self) -> complex:
        return complex(self.value)

    def __format__(self, spec: str) -> str:
        """A number format, such as .2e, applies to the value and to the error."""
        if not spec or self.shape:
            return format(str(self), spec)
        return f"{self.value:{spec}} +- {self.error:{spec}}"

    def __repr__(self) -> str:
        if not self.shape:
            return _text(self.value, self.error)
        # NumPy lays out the positions, so that only the entries shown are formatted.
        positions = np.arange(self.value.size).reshape(self.shape)
        return np.array2string(
            positions, formatter={"int": lambda k: _text(self.value.flat[k], self.error.flat[k])}
        )

    def _repr_latex_(self) -> str | None:
        """A number or a small matrix; None makes a notebook fall back to the text."""
        if not self.shape:
            return f"${_text(self.value, self.error, latex=True)}$"
        if len(self.shape) > 2 or max(self.shape) > 20:
            return None
        rows = (
            " & ".join(_text(value, error, latex=True) for value, error in zip(*row, strict=True))
            for row in zip(np.atleast_2d(self.value), np.atleast_2d(self.error), strict=True)
        )
        return r"$\begin{pmatrix}" + r" \\ ".join(rows) + r"\end{pmatrix}$"


def _text(value: complex, error: float, latex: bool = False) -> str:
    if not isinstance(value, complex):
        return _real_text(value, error, latex)
    imaginary = _real_text(value.imag, error, latex, abs(value))
    sign = "" if imaginary.startswith("-") else "+"
    return _real_text(value.real, error, latex, abs(value)) + sign + imaginary + (r"\,i" if latex else "j")


def _real_text(value: float, error: float, latex: bool, whole: float = 0) -> str:
    """The error in units of the last digit: one figure, or two when the first is 1.

    A small part of a complex number of size `whole` is written out, if the large part is.
    """
    if error == 0:
        return f"{value:.12g}"
    if not (math.isfinite(value) and math.isfinite(error)):
        return f"{value:.6g}({error:.1g})"
    error = max(error, abs(value) * 1e-16, 1e-300)
    last = math.floor(math.log10(error / 1.95))
    units, digits = round(error / 10.0**last), round(value / 10.0**last)
    leading = last + len(str(max(abs(digits), units))) - 1
    if last <= 0 and (leading >= -3 or whole >= 1e-3 and last >= -12):
        return f"{digits * 10.0**last:.{-last}f}({units})"
    mantissa = f"{digits / 10 ** (leading - last):.{leading - last}f}({units})"
    return mantissa + (rf"\times 10^{{{leading}}}" if latex else f"e{leading}")
