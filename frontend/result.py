"""What all results of a stage have in common."""


class Result:
    """The base of metrics, HYM metrics, harmonic forms and couplings."""
