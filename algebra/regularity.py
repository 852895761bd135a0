"""Smoothness of a manifold and constant rank of a map."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    """What a claim rests on. If it is not `proved`, compiling searches numerically for bad points."""

    proved: bool
    reason: str

    def __str__(self) -> str:
        return f"{'proved' if self.proved else 'not proved'}: {self.reason}"
