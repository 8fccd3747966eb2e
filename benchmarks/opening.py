"""The server's share of opening a trace file, in whichever checkout is the working folder.

It takes a short file to warm up on, a long one to time, and the lanes. It prints what the browser needs to go on.
"""

import gc
import json
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from playground import read_trace
from playground.view.assets import ASSETS, viewer_module
from playground.view.screen import Screen

# Checkouts keep this module in different folders.
[_MARKDOWN] = [module for name, module in sys.modules.items() if fnmatch(name, "playground.*.markdown")]


def opened(path: Path, lanes: list[str]) -> str:
    _MARKDOWN.render.cache_clear()
    screen = Screen()
    screen.show(read_trace(path), lanes)
    return json.dumps(screen.since(None, 0))


if __name__ == "__main__":
    assert ASSETS.parent.samefile("."), "another checkout was imported"
    short, long, *lanes = sys.argv[1:]
    opened(Path(short), lanes)
    gc.collect()
    began = time.process_time()
    update = opened(Path(long), lanes)
    seconds = time.process_time() - began
    modules = [viewer_module("store.js"), viewer_module("viewer.js")]
    print(json.dumps({"seconds": seconds, "update": update, "modules": modules}))
