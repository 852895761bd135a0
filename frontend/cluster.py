"""The points of a scan on dask.distributed. Only this process writes files; workers need no disk."""

from __future__ import annotations

import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any
from uuid import uuid4

from hymkit.algebra.errors import BackendError, InputError
from hymkit.scan_points import Point
from hymkit.scan_task import Outcome, Task

Walk = Iterator[tuple[Point, bytes]]


def _distributed() -> ModuleType:
    try:
        import distributed
    except ImportError:
        raise BackendError("Expected dask.distributed for a cluster. Install hymkit with [dask].") from None
    return distributed


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """The user's own client, which stays open, or a new one for the address of a scheduler."""
    if isinstance(client, _distributed().Client):
        yield client
        return
    if not isinstance(client, str) or not client:
        raise InputError(f"Expected a Dask client or the address of a scheduler, found {client!r:.80}.")
    try:
        opened = _distributed().Client(client, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BackendError(f"Expected a Dask scheduler at {client}, but cannot reach one: {error}") from None
    with opened:
        yield opened


def dask_setup(worker: object) -> None:
    """Dask calls this in each local worker. Ctrl-C reaches them all, but is for the command to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def local_cluster(workers: int) -> Any:
    """Worker processes on this machine, which listen on the loopback address alone."""
    return _distributed().LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        preload=[__name__],
        silence_logs=logging.ERROR,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


def on_cluster(client: Any, task: Task, walks: Sequence[Walk], finish: Callable[[Outcome], None]) -> None:
    """Keep one point of each walk in flight. Dask gives the point of a worker that dies to another."""
    distributed = _distributed()
    ended, running = distributed.as_completed(loop=client.loop), {}

    def advance(walk: Walk) -> None:
        if step := next(walk, None):
            # As a partial, the arguments are not searched for Dask's own objects.
            future = client.submit(partial(task, *step), key=f"point-{uuid4().hex}")
            running[future] = step[0], walk
            ended.add(future)

    try:
        for walk in walks:
            advance(walk)
        for future in ended:
            point, walk = running.pop(future)
            try:
                outcome = future.result()
            except distributed.KilledWorker as error:
                outcome = Outcome.of_error(point, error)
            except Exception as error:
                raise BackendError(
                    f"Expected a result from the cluster, found {error!r:.200}. Its scheduler must stay up, "
                    "and its workers need this version of hymkit."
                ) from None
            finish(outcome)
            advance(walk)
    finally:
        for future in running:
            future.release()
