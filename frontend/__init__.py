"""Metrics, connections and physical Yukawa couplings on Calabi-Yau manifolds."""
