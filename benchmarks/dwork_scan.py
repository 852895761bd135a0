"""|Y(psi)| of the Dwork quintic's standard embedding, scanned and plotted over its exact values.

python benchmarks/dwork_scan.py DIR

It runs examples/dwork_scan.toml in DIR, or resumes it there, and draws DIR/exact.png.
The target is 20 points, each with a quoted and a true error of at most 1%, in 900 seconds.
"""

import sys
from pathlib import Path

import mpmath
import numpy as np

import hymkit as hk

MODEL = Path(__file__).parents[1] / "examples" / "dwork_scan.toml"


def exact_size(psi):
    """|Y| = 125 e^K G^(-3/2) / |1 - psi^5| by special geometry, with G = d dbar K.

    e^-K = sum_k (-1)^k gamma((k + 1) / 5)^5 |w_k|^2, where gamma(x) = Gamma(x) / Gamma(1 - x) and the periods
    are w_k = (5 psi)^k / k! 4F3((k + 1) / 5, ...; the others of (k + 2) / 5 to (k + 5) / 5; psi^5).
    """
    psi, table = mpmath.mpmathify(psi), np.zeros((2, 2), complex)
    for k in range(4):
        a, lower = mpmath.mpf(k + 1) / 5, [mpmath.mpf(k + j) / 5 for j in range(2, 6) if k + j != 5]
        series = mpmath.hyper([a] * 4, lower, psi**5)
        slope = a**4 / mpmath.fprod(lower) * mpmath.hyper([a + 1] * 4, [b + 1 for b in lower], psi**5)
        jet = [psi**k * series, (k and k * psi ** (k - 1)) * series + 5 * psi ** (k + 4) * slope]
        jet = np.array(jet, complex) * 5**k / float(mpmath.factorial(k))
        table += (-1) ** k * float(mpmath.gamma(a) / mpmath.gamma(1 - a)) ** 5 * np.outer(jet, jet.conj())
    volume = table[0, 0].real
    metric = -np.linalg.det(table).real / volume**2
    return 125 / abs(1 - complex(psi) ** 5) / volume / metric**1.5


def main(folder):
    table = hk.read_model(MODEL).scan(folder, on_row=lambda row: print(row, f"({row.seconds:.0f} s)"))
    seconds = sum(row.seconds for row in table)
    solved = [row for row in table if row.values]
    sizes = [row.values["|Y[0,0,0]|"] for row in solved]
    values, errors = np.array([(size.value, size.error) for size in sizes]).T
    exact = np.array([exact_size(float(row.moduli["psi"])) for row in solved])
    quoted, true = errors / values, abs(values / exact - 1)
    for row, *numbers in zip(solved, exact, quoted, true, strict=True):
        print("{}: exactly {:.4f}, quoted error {:.2%}, true error {:.2%}".format(row.moduli, *numbers))
    print(f"{sum(np.maximum(quoted, true) <= 0.01)} of {len(solved)} points to 1% in {seconds:.0f} s")
    print(f"{sum(abs(values - exact) <= 2 * errors)} points lie within two errors of the truth")

    figure = table.plot("|Y[0,0,0]|")
    line = np.concatenate([np.linspace(0, 0.95, 40), np.linspace(1.05, 2.5, 40)])
    for part in np.split(line, 2):
        figure.axes[0].plot(part, list(map(exact_size, part)), color="gray", lw=1, zorder=0)
    figure.axes[0].set_title("The line is exact, from the periods", fontsize="medium")
    figure.savefig(folder / "exact.png", dpi=150)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
