"""Test and time everything that runs on a GPU, in under 9 minutes. Fails if JAX finds no GPU."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# (seconds allowed, arguments of python)
STEPS = [
    (20, ["-c", "import jax; print(jax.devices('gpu')[0].device_kind)"]),
    (70, ["-m", "pytest", "-q", "tests/bridge/test_evaluators.py", "-k", "cupy"]),
    (40, ["benchmarks/evaluators.py"]),
    (60, ["benchmarks/sampling.py", "--entries=0", "--only", "fermat", "dense", "P5[3,3]"]),
    (135, ["benchmarks/targets.py", "gpu-couplings-3.3"]),
    (135, ["benchmarks/targets.py", "gpu-standard"]),
    (75, ["benchmarks/targets.py", "gpu-bumpy", "--seconds=60", "--backend=cupy"]),
]

failed = False
for seconds, arguments in STEPS:
    print("python", *arguments, flush=True)
    try:
        passed = subprocess.run([sys.executable, *arguments], cwd=ROOT, timeout=seconds).returncode == 0
    except subprocess.TimeoutExpired:
        print(f"stopped after {seconds} s", flush=True)
        passed = False
    if not passed and arguments[0] == "-c":
        sys.exit("JAX finds no GPU. Install with: make install EXTRAS=test,cuda12")
    failed |= not passed
sys.exit(failed)
