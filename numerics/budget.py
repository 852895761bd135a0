"""The time and tolerance that a stage may spend, and its progress bar."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import monotonic

from tqdm.auto import tqdm

from hymkit.numerics.ansatze import Ansatz


@dataclass
class Budget:
    """A deadline, `seconds` from its creation."""

    seconds: float
    started: float = field(default_factory=monotonic)
    _bar: tqdm | None = None
    _name: str = ""

    @property
    def spent(self) -> float:
        return monotonic() - self.started

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    def less(self, seconds: float) -> Budget:
        """With an earlier deadline, and the same bar."""
        return replace(self, seconds=self.seconds - seconds)

    @contextmanager
    def shown(self, name: str) -> Iterator[None]:
        """Show a bar in terminals and notebooks, once the work has taken some seconds."""
        layout = "{desc}: {bar} {n:.0f} of at most {total:.0f} s{postfix}"
        self._name, total = name, max(self.seconds, 1)
        with tqdm(desc=name, total=total, bar_format=layout, delay=2, disable=None, leave=False) as self._bar:
            yield

    def report(self, status: str | None = None) -> None:
        if status is not None:
            logging.getLogger("hymkit").debug("%s: %s", self._name, status)
        if self._bar is not None and not self._bar.disable:
            if status is not None:
                self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(min(self.spent, self._bar.total) - self._bar.n)


@dataclass(frozen=True)
class Settings:
    """What the user asked of a stage."""

    tol: float
    seconds: float
    seed: int = 0
    symmetry: bool = True
    ansatz: str | Ansatz = "auto"
