"""Constructed logs and datasets."""

import csv
import gzip
import json
import random

from tests.support.responses import chat, jsonl

_WORDS = "the pond is full on day so it was half before since doubles let me check that again we need to find a number"
_ENDINGS = [". ", ". ", ". ", ", so 3 × {}. ", ".\n\n", ".\n\n", " if \\( x < {} \\). ", ":\n\\[ n^2 = {} \\]\n"]


def prose(length, seed):
    """Sentences and maths in paragraphs, none of which repeats."""
    choose, words, text = random.Random(seed), _WORDS.split(), ""
    while len(text) < length:
        text += " ".join(choose.choices(words, k=choose.randint(6, 18))).capitalize()
        text += choose.choice(_ENDINGS).format(choose.randint(1, 999))
    return text[: length - 1] + "."


def logged(number, length=40):
    """Every fifth is cut off inside reasoning, and every third is from another model."""
    model = "deepseek-ai/DeepSeek-R1" if number % 3 == 0 else "Qwen/Qwen3-8B"
    reasoning = prose(length + number % 50, number)
    if number % 5 == 0:
        return chat({"reasoning": reasoning, "content": None}, "length", id=f"chatcmpl-{number}", model=model)
    return chat({"reasoning": reasoning, "content": f"Answer {number}."}, id=f"chatcmpl-{number}", model=model)


def write_parquet(path, rows, **options):
    from pyarrow import Table, parquet

    parquet.write_table(Table.from_pylist(rows), path, **options)


def write_csv(path, rows, delimiter=","):
    """A list in a cell is written as pandas writes it."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


LAYOUTS = {
    "rows.jsonl": lambda path, rows: path.write_text(jsonl(*rows)),
    "rows.jsonl.gz": lambda path, rows: path.write_bytes(gzip.compress(jsonl(*rows).encode())),
    "array.json": lambda path, rows: path.write_text(json.dumps(rows)),
    "indented.json": lambda path, rows: path.write_text(json.dumps(rows, indent=2), "utf-16", newline="\r\n"),
    "from-jq.json": lambda path, rows: path.write_text("\n".join(json.dumps(row, indent=2) for row in rows)),
    "rows.parquet": write_parquet,
}


def saved(folder, name, rows):
    LAYOUTS[name](folder / name, rows)
    return folder / name
