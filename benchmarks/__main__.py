"""Print the table of docs/benchmarks.md: python -m benchmarks [PART ...]"""

import importlib
import os
import sys

from benchmarks.row import Unmeasurable

PARTS = [
    "parsers",
    "command",
    "logs",
    "score",
    "conversations",
    "templates",
    "viewer",
    "streaming",
    "lag",
    "server_stream",
    "record",
    "cpu",
    "first_token",
    "samples",
    "settle",
    "visitors",
    "gpu",
]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown part {min(unknown)}. Choose from {', '.join(PARTS)}.")
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"  # they would break up the table
    print("| What | Measured | Ratio | Target | |\n|---|---|---|---|---|")
    missed = False
    for part in sys.argv[1:] or PARTS:
        try:
            for row in importlib.import_module(f"benchmarks.{part}").rows():
                print(row, flush=True)
                missed |= not row.met
        except Unmeasurable as error:
            print(f"| {part} | not measured: {error} | | | |", flush=True)
    sys.exit(1 if missed else 0)
