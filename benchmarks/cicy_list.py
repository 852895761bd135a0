"""Compute the Euler number, c2 and Hodge numbers of every non-product entry of the Oxford list."""

import argparse
import sys
import time
from collections import Counter

from tqdm import tqdm

from hymkit.algebra.errors import InputError, SizeError, UndeterminedError
from hymkit.algebra.oxford import CicyEntry, read_cicy_list


def check(entry: CicyEntry) -> str:
    try:
        X = entry.manifold()
        found = (X.euler_number, tuple(map(int, X.c2)), X.hodge_numbers)
    except (SizeError, UndeterminedError) as error:
        tqdm.write(f"entry {entry.number}: {error}")
        return "undetermined"
    listed = (entry.euler_number, entry.c2, entry.hodge_numbers)
    if found != listed:
        tqdm.write(f"entry {entry.number}: computed {found}, listed {listed}")
    return "agree" if found == listed else "disagree"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the file cicylist.txt")
    try:
        entries = [entry for entry in read_cicy_list(parser.parse_args().path) if not entry.is_product]
    except InputError as error:
        sys.exit(str(error))
    start = time.process_time()
    counts = Counter(map(check, tqdm(entries, disable=None)))
    summary = ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("agree", "disagree", "undetermined"))
    print(f"{len(entries)} entries: {summary}, in {time.process_time() - start:.0f} s of CPU")
    sys.exit(counts["agree"] != len(entries))


if __name__ == "__main__":
    main()
