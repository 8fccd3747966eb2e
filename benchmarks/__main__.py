"""Print the table of docs/benchmarks.md: python -m benchmarks [parsers] [command] [viewer] [streaming] [first_token]"""

import importlib
import os
import sys

PARTS = ["parsers", "command", "viewer", "streaming", "first_token"]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown part {min(unknown)}. Choose from {', '.join(PARTS)}.")
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"  # they would break up the table
    print("| What | Measured | Ratio | Target | |\n|---|---|---|---|---|")
    for part in sys.argv[1:] or PARTS:
        try:
            for row in importlib.import_module(f"benchmarks.{part}").rows():
                print(row, flush=True)
        except ValueError as error:  # an engine is not installed
            print(f"| {part} | not measured: {error} | | | |", flush=True)
