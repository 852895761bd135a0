"""Sampling, integrals, metrics, connections, harmonic forms and couplings."""
