"""Every job of `make benchmarks`. The large ones are read from the tables of the scripts that run them."""

import ansatze
import budgets
import main_loops
import network_forms
import spectra
import standard_embedding
import targets
from runner import Job

from hymkit.bridge.evaluators import BACKENDS


def job(name, tags, command, **options):
    script = command.split()[0]
    folder = "benchmarks/" * (script.endswith(".py") and "/" not in script)
    return Job(name, folder + command, frozenset(tags.split()), **options)


def algebra(name, tags, command):
    return job(name, f"{tags} algebra", command, jax=False)


def on_each_backend(name, tags, command):
    return [job(f"{name}-{each}", f"{tags} {each}", f"{command} --backend={each}") for each in BACKENDS]


SCAN = "hymkit scan benchmarks/quartic_scan.toml --out=out"
SMALL = [
    job("import", "quick", "features.py import", jax=False),
    algebra("topology", "quick", "features.py topology"),
    algebra("cohomology", "peers", "line_bundles.py --bundles=2"),
    algebra("cli-info", "quick cli", "hymkit info examples/su3_quintic.toml"),
    job("sampling", "quick", "sampling.py --entries=0 --only fermat dense P5[3,3]"),
    job("evaluators", "", "evaluators.py --megabytes=10"),
    job("first-sigma", "quick metric", "features.py first-sigma"),
    job("first-sigma-again", "quick metric", "features.py first-sigma", warm=True),
    *on_each_backend("fermat", "quick metric", "targets.py fermat"),
    job("mlgeometry", "peers metric", "mlgeometry.py 120"),
    job("matrix-free", "metric", "budgets.py sigma 10"),
    *(job(name, "metric", f"features.py {name}") for name in ("tensor-network", "network", "balanced")),
    job("gcicy", "metric", "ansatze.py x11 --seconds=20"),
    job("files", "", "features.py files"),
    *on_each_backend("hym", "hym", "targets.py bundle-3.2"),
    *on_each_backend("cli-run", "cli couplings", "hymkit run examples/su3_quintic.toml --out=out --tol=0.03"),
    job("cli-scan", "cli", SCAN),
    job("cli-scan-dask", "cli dask", f"{SCAN} --workers=2"),
    job("standard-embedding", "couplings", "features.py standard-embedding"),
    job("su4", "couplings", "examples/su4_couplings.py --quick"),
    job("masses", "couplings", "examples/tetraquadric_masses.py --quick"),
    job("network-forms", "networks", "examples/section_4_networks.py --quick"),
    job("weil-petersson", "", "standard_embedding.py wp-dwork-2"),
    job("spectrum", "spectra", "spectra.py cubic"),
    job("euler-number", "spectra", "spectra.py euler-quintic"),
]
LARGE = [
    algebra("smoothness", "", "geometry.py"),
    algebra("classes", "", "classes.py"),
    algebra("cohomology-500", "peers", "line_bundles.py"),
    job("sampling-all", "", "sampling.py"),
    job("sampling-gcicy", "", "gcicy.py"),
    job("evaluators-large", "", "evaluators.py"),
    job("mlgeometry-long", "peers metric", "mlgeometry.py 600"),
    *(
        job(name, f"targets {group}", f"targets.py {name}")
        for group, names in targets.GROUPS.items()
        for name in names
        if group != "gpu" and name not in ("fermat", "bundle-3.2", "bumpy")
    ),
    *on_each_backend("bumpy", "targets generic", "targets.py bumpy"),
    *(
        job(f"{x}-{kind}", "ansatze", f"ansatze.py {x} {kind}")
        for x in ansatze.GEOMETRIES
        for kind in ansatze.JOBS
    ),
    *(job(f"tx-{name}", "couplings", f"standard_embedding.py {name}") for name in standard_embedding.JOBS),
    *(job(f"spectra-{name}", "spectra", f"spectra.py {name}") for name in spectra.JOBS),
    *(
        job(f"budget-{name}-{seconds}", "budgets", f"budgets.py {name} {seconds}")
        for name, (_, allowed) in budgets.JOBS.items()
        for seconds in allowed
    ),
    *(job("loop-{}-{}-{}".format(*r), "loops", "main_loops.py {} {} {}".format(*r)) for r in main_loops.ROWS),
    *(job(f"network-forms-{name}", "networks", f"network_forms.py {name}") for name in network_forms.JOBS),
    *(
        job(f"networks-{name}", "networks", f"networks.py {name}")
        for name in ("sigma", "rates", "3.1", "3.2", "3.3")
    ),
    job("vertices", "couplings", "couplings.py"),
    job("masses-fine", "couplings", "quotients.py"),
    job("dwork-scan", "", "dwork_scan.py out"),
    job("calibration", "", "calibration.py"),
]
# The targets for one H100.
GPU = [
    *(job(name, "metric" * ("bumpy" in name), f"targets.py {name}") for name in targets.GROUPS["gpu"]),
    *(job(f"gpu-{x}", "metric", f"ansatze.py {x} --gpu-target") for x in ansatze.GEOMETRIES),
]
SIZES = {"small": SMALL, "large": LARGE, "gpu": GPU}
