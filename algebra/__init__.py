"""Exact mathematics: manifolds, bundles, cohomology, symmetries and holomorphic couplings."""
