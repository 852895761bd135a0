"""Metrics, connections and physical Yukawa couplings on Calabi-Yau manifolds.

Define a `CalabiYau` and a `Monad` in sympy and call `.compile()`. No numerical library loads before that.
"""

from hymkit import examples
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.equivariant import EquivariantBundle
from hymkit.algebra.errors import (
    BackendError,
    ConvergenceError,
    ConvergenceWarning,
    HymkitError,
    InputError,
    NotABundleError,
    SingularError,
    SizeError,
    UndecidedStabilityError,
    UndeterminedError,
    UnstableError,
)
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.oxford import read_cicy_list
from hymkit.algebra.parsing import parse_polynomial
from hymkit.algebra.quotient import Quotient
from hymkit.archive import FolderError, FormatError, StorageError
from hymkit.interchange import (
    kahler_from_kmoduli,
    manifold_from_arrays,
    manifold_to_arrays,
    read_points,
    write_cymetric_points,
)
from hymkit.masses import mass_matrix
from hymkit.model_file import read_model
from hymkit.numerics.ansatze import Adam, AdamW, Algebraic, Balanced, Network, TensorNetwork
from hymkit.numerics.estimate import Estimate
from hymkit.result import load
from hymkit.runs import run
from hymkit.scan_points import evenly_spaced, grid, random_points
from hymkit.scans import scan

__all__ = [
    "Adam",
    "AdamW",
    "Algebraic",
    "Ambient",
    "BackendError",
    "Balanced",
    "Bundle",
    "CalabiYau",
    "ConvergenceError",
    "ConvergenceWarning",
    "EquivariantBundle",
    "Estimate",
    "FolderError",
    "FormatError",
    "HymkitError",
    "InputError",
    "Monad",
    "Network",
    "NotABundleError",
    "Quotient",
    "SingularError",
    "SizeError",
    "StorageError",
    "TensorNetwork",
    "UndecidedStabilityError",
    "UndeterminedError",
    "UnstableError",
    "evenly_spaced",
    "examples",
    "grid",
    "kahler_from_kmoduli",
    "load",
    "manifold_from_arrays",
    "manifold_to_arrays",
    "mass_matrix",
    "parse_polynomial",
    "random_points",
    "read_cicy_list",
    "read_model",
    "read_points",
    "run",
    "scan",
    "write_cymetric_points",
]
