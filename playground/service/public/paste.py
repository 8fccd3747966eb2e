"""Limits on the size of a stranger's paste, checked without slowing other visitors."""

import multiprocessing
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

import psutil

from playground import limits
from playground.errors import InputError
from playground.parsing.native import shown_text
from playground.sources.datasets.output_column import UnclearColumn
from playground.sources.door import open_input
from playground.sources.read import read_trace
from playground.trace import Trace, text_of


def check_size(trace: Trace) -> None:
    family = trace.family
    most = limits.PUBLIC_OUTPUT_CHARACTERS
    # An early answer counts as a trace, since it can be opened as a branch.
    early = [each for member in family if member.settling for each in member.settling.answers]
    if len(family) + len(early) > limits.PUBLIC_PASTED_TRACES:
        raise InputError(f"This app's limit is {limits.PUBLIC_PASTED_TRACES:,} samples, choices or branches in a file.")
    # A set, so that a prompt shared by several samples counts once.
    prompts = {(member.prompt.text or "", len(member.prompt_ids or ())) for member in family}
    outputs = [max(len(shown_text(member)), len(member.output_ids or ())) for member in family]
    outputs += [max(len(each.answer), len(text_of(each.tokens)), len(each.tokens)) for each in early]
    sizes = {"output": sum(outputs), "prompt": sum(max(len(text), ids) for text, ids in prompts)}
    for part, size in sizes.items():
        if size > most:
            raise InputError(f"The {part} is longer than this app's limit of {most:,} characters.")


def check_in_own_process(source: str | Path) -> None:
    """Reads a large paste in a child process, and raises `InputError` if it is too slow or too large.

    In this process, reading could hold the GIL for seconds, with no way to stop it.
    """
    most = limits.PUBLIC_READING_SECONDS
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        reader = psutil.Process(pool.apply(os.getpid))
        checked = pool.apply_async(_check, [source])
        while not checked.ready():
            if reader.cpu_times().user > most:  # CPU time, so that a busy machine refuses no valid paste
                raise InputError(f"Reading this takes longer than this app's limit of {most} seconds.")
            checked.wait(0.05)
        checked.get()


def _check(source: str | Path) -> None:
    opened = open_input(source, may_unpack=False)
    with suppress(UnclearColumn):  # the main process raises this again, and offers the columns
        if opened.rows:
            deque(opened.rows.responses(), maxlen=0)  # only to time it: each row's size is checked when used
        elif not opened.table():
            check_size(read_trace(opened))
