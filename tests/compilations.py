"""Counts what JAX compiles, or fetches from its cache on disk."""

from contextlib import contextmanager

import jax


@contextmanager
def counted_compilations():
    names = []

    def listen(event, seconds, fun_name=None, **details):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
