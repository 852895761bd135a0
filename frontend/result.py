"""What all results of a stage have in common: they save, plot, display and export.

The modules that do the work import the results and the back ends, so they are imported on use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from hymkit.algebra.errors import InputError
from hymkit.archive import Location, as_path, read_bytes, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hymkit.algebra.manifold import CalabiYau
    from hymkit.model import Model
    from hymkit.numerics.budget import Settings

STAGES = ("metric", "hym", "forms", "couplings")

CONVENTIONS = {
    "metric": "g = d dbar K with K ~ sum_i t_i log |z_i|^2, so the Kähler class is 2 pi sum_i t_i H_i",
    "average": "<.> is the average in the measure |Omega|^2",
    "sigma": "<|1 - eta / <eta>|> with eta = det g / |Omega|^2",
    "HYM error": "sqrt(<tr (Lambda F - lambda)^2> / rank), where Lambda F = n for O(1) at t = 1",
    "matter metric": "G_ab = <eta_a conj eta_b>, in unitary frames in which Omega and vol are standard",
    "holomorphic couplings": "kappa_abc = <eps eps eta_a eta_b eta_c>, in the same frames",
    "normalised couplings": "Y is kappa on the forms G^(-1/2) eta; the Kähler modulus has |Y| = 2 / sqrt(3)",
    "errors": "one standard deviation; those of G and Y cover sampling and the truncation of every stage",
}


class Saveable:
    """A solver's result. `settings` has the `tol`, `seconds`, `seed`, `symmetry` and `ansatz` it had."""

    settings: Settings
    converged: bool

    def made_with(self, settings: Settings) -> Self:
        self.settings = settings
        return self

    def save(self, path: Location) -> None:
        """Write this result, with all that it was made from, as one file for `hymkit.load`."""
        from hymkit.saving import to_bytes

        write_atomically(path, to_bytes(self))


class Result(Saveable):
    """The base of metrics, HYM metrics, harmonic forms and couplings."""

    @property
    def lineage(self) -> dict[str, Any]:
        """The results that this one was made from, then this one, by the names of their stages."""
        for before in reversed(STAGES[:-1]):
            if hasattr(self, before):
                return getattr(self, before).lineage | {STAGES[STAGES.index(before) + 1]: self}
        return {STAGES[0]: self}

    @property
    def manifold(self) -> CalabiYau:
        return self.lineage["metric"]._source

    @property
    def source(self) -> Any:
        """The bundle, or for a metric the manifold. Its `.compile()` takes this result to the next stage."""
        return self.lineage.get("hym", self)._source

    @property
    def measured(self) -> Any:
        """The error that the tolerance of the stage bounds: sigma for a metric, and else `error`."""
        return vars(self).get("sigma") or vars(self)["error"]

    def plot(self, figure: Figure | None = None) -> Figure:
        """Convergence, and for couplings G and Y too. `figure` may be a `pyplot.figure()` to draw in."""
        from hymkit.plots import overview

        return overview(self, figure)

    def report(self, path: Location, title: str | None = None) -> None:
        """Write one self-contained HTML page."""
        from hymkit.report import report

        write_atomically(path, report(self, title))

    def to_json(self) -> str:
        """The model and all measured numbers, without the fitted coefficients."""
        from hymkit.exports import as_json

        return as_json(self)

    def to_mathematica(self) -> str:
        """The contents of `to_json`, as an association for `Get`."""
        from hymkit.exports import as_mathematica

        return as_mathematica(self)

    def to_csv(self) -> str:
        """The main table: the non-zero couplings, the classes, or the ansätze and their errors."""
        from hymkit.result_tables import main_table

        flags = {name: value for name, value in vars(self).items() if name in ("converged", "physical")}
        return main_table(self).csv(**flags)

    def to_latex(self) -> str:
        """The table of `to_csv`, as a longtable."""
        from hymkit.result_tables import main_table

        return main_table(self).latex()

    def export(self, path: Location) -> None:
        """Write a .json, .csv, .tex, or Mathematica's .m or .wl."""
        writers = {".json": self.to_json, ".csv": self.to_csv, ".tex": self.to_latex}
        writers |= dict.fromkeys((".m", ".wl"), self.to_mathematica)
        if (suffix := as_path(path).suffix.lower()) not in writers:
            raise InputError(
                f"Expected a name that ends in one of {', '.join(writers)}, found {str(path)!r}."
            )
        write_atomically(path, writers[suffix]())

    def _repr_html_(self) -> str:
        from hymkit.result_tables import main_table, stage_table

        return stage_table(self).html() + main_table(self, 12).html()


def require_model(model: Any) -> Model:
    from hymkit.model import Model

    if not isinstance(model, Model):
        raise InputError(f"Expected a model, which is what .compile() returns, found {model!r:.80}.")
    return model


def load(path: Location, model: Model | None = None) -> Any:
    """The result that `.save(path)` wrote. A `model` of its manifold or bundle lends it compiled code."""
    from hymkit.saving import from_bytes

    if as_path(path).is_dir():
        found = ", ".join(sorted(file.name for file in as_path(path).glob("*.hk"))) or "none"
        raise InputError(
            f"Expected a saved file, but {path} is a folder. Name one of its .hk files: {found}."
        )
    return from_bytes(read_bytes(path), model, name=str(path))
