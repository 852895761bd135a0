def descend(problem, trial, train, budget, following, tol):
    raise SystemExit("matrix-free")
