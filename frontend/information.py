"""What algebra knows about a manifold or a bundle: topology, spectrum and stability."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.errors import InputError, SizeError, UndeterminedError
from hymkit.algebra.manifold import CalabiYau

Question = tuple[str, Callable[[], Any]]

# For SU(rank) in E8: the unbroken group, and the multiplets in H^1 of V, V*, wedge2 V and wedge2 V*.
_UNBROKEN = {
    2: ("E7", "56"),
    3: ("E6", "27", "27-bar"),
    4: ("SO(10)", "16", "16-bar", "10"),
    5: ("SU(5)", "10", "10-bar", "5-bar", "5"),
}


def _intersections(manifold: CalabiYau) -> str:
    numbers = manifold.intersection_numbers
    return ", ".join(
        f"{' '.join(f'H{i + 1}' for i in index)} = {numbers[tuple(index)]}"
        for index in np.argwhere(numbers).tolist()
        if index == sorted(index)
    )


def _of_manifold(manifold: CalabiYau) -> Iterator[Question]:
    yield "Manifold", lambda: f"{manifold.configuration}, of dimension {manifold.dimension}"
    yield "Smoothness", lambda: manifold.smoothness
    yield "Euler number", lambda: manifold.euler_number
    if manifold.dimension == 3:
        yield "Hodge numbers h11, h21", lambda: manifold.hodge_numbers
        yield "c2(TX)", lambda: manifold.c2
    yield "Intersection numbers", lambda: _intersections(manifold)


def _multiplets(bundle: Bundle) -> str:
    group, *names = _UNBROKEN[bundle.rank]
    counts = list(bundle.cohomology()[1:3])
    if len(names) > 2:
        counts += bundle.wedge(2).cohomology()[1:3]
    return f"{group}: " + ", ".join(f"{n} x {name}" for n, name in zip(counts, names, strict=False))


def _of_bundle(bundle: Bundle, kahler: Any, singlets: bool) -> Iterator[Question]:
    yield "Bundle", lambda: f"{bundle!r}, of rank {bundle.rank}"
    if hasattr(bundle, "constant_rank"):
        yield "Constant rank", lambda: bundle.constant_rank
    yield "c1(V)", lambda: list(bundle.c1)
    if is_threefold := bundle.manifold.dimension == 3:
        yield "c2(V)", lambda: bundle.c2
        yield "c3(V)", lambda: bundle.c3
        yield "c2(TX) - c2(V)", lambda: bundle.anomaly
    yield "Index", lambda: bundle.index
    yield "Cohomology of V", bundle.cohomology
    if is_threefold and bundle.rank in _UNBROKEN and not any(bundle.c1):
        yield "Spectrum, if V is polystable", lambda: _multiplets(bundle)
    yield "Slope", lambda: bundle.slope(kahler)
    yield "Stability", lambda: bundle.stability(kahler)
    if singlets:
        yield "Singlets, h1(End V)", lambda: bundle.end.cohomology(1)


def facts(
    source: CalabiYau | Bundle, kahler: Any = None, singlets: bool = False
) -> Iterator[tuple[str, str]]:
    """(label, text), each computed when it is asked for. What algebra cannot tell says why."""
    manifold = source.manifold if isinstance(source, Bundle) else source
    questions = [*_of_manifold(manifold)]
    questions.append(("Kähler class, in the H_i", lambda: [float(t) for t in manifold.kahler_class(kahler)]))
    if isinstance(source, Bundle):
        questions += _of_bundle(source, kahler, singlets)
    for label, ask in questions:
        try:
            answer = ask()
        except (InputError, SizeError, UndeterminedError) as error:
            answer = f"not computed. {error}"
        yield label, str(answer.tolist() if isinstance(answer, np.ndarray) else answer)
