"""Run a script or module, and append its time, compile time and peak memory to a file as lines of JSON.

There is a line for each error that a solver logs, and one at the end. It runs in the peers' environments too.
"""

import argparse
import json
import logging
import os
import re
import runpy
import sys
import time
from pathlib import Path


def peak_gigabytes():
    """On Linux. `getrusage` would count the memory of the process that started this one."""
    status = Path("/proc/self/status")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 2**20 if status.exists() else None


def use_one_core():
    """Make the clocks, and so `seconds=`, count the CPU time of one core. Other work then disturbs little."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    time.monotonic = time.perf_counter = time.process_time


class Meter(logging.Handler):
    def __init__(self, path):
        super().__init__()
        self._path, self._began, self._compiling, self._open = path, time.monotonic(), 0.0, []
        self._devices = list

    def watch_jax(self):
        """Count tracing, lowering and compiling. These nest, so only the outermost is added."""
        import jax

        def begun(event, *_, **__):
            if "/compile/" in event:
                self._open.append(time.monotonic())

        def ended(event, *_, **__):
            if "/compile/" in event:
                began = self._open.pop()
                self._compiling += 0 if self._open else time.monotonic() - began
                self._devices = jax.local_devices

        jax.monitoring.register_scalar_listener(begun)
        jax.monitoring.register_event_duration_secs_listener(ended)

    def emit(self, record):
        if found := re.fullmatch(r"(.+): error (\S+)", record.getMessage()):
            self.note(stage=found[1], error=float(found[2]))

    def note(self, **details):
        peaks = [(device.memory_stats() or {}).get("peak_bytes_in_use", 0) for device in self._devices()]
        details |= {"seconds": time.monotonic() - self._began, "compiling": self._compiling}
        details |= {"host": peak_gigabytes(), "device": max(peaks, default=0) / 2**30}
        with self._path.open("a") as file:
            print(json.dumps(details), file=file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jax", action="store_true", help="load JAX first, to time its compiler")
    parser.add_argument("--one-core", action="store_true")
    parser.add_argument("notes", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a script or module, and its arguments")
    given = parser.parse_args()
    if given.one_core:
        use_one_core()
    meter, logger = Meter(given.notes), logging.getLogger("hymkit")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(meter)
    if given.jax:
        meter.watch_jax()
    sys.argv, program = given.command, Path(given.command[0])
    sys.path[0] = str(program.parent)
    try:
        (runpy.run_path if program.suffix == ".py" else runpy.run_module)(str(program), run_name="__main__")
    finally:
        meter.note()


if __name__ == "__main__":
    main()
