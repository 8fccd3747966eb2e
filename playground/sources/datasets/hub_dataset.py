"""A dataset on the Hub, streamed a file at a time. Nothing is written to the Hub's cache."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import unquote

from playground import limits
from playground.errors import InputError
from playground.hub import status_of
from playground.sources.datasets.data_file import DataFile

_ADDRESS = re.compile(
    r"(?:hf://datasets/|(?:https://)?(?:huggingface|hf)\.co/datasets/)?(?P<repo>\w[\w.-]{0,95}/\w[\w.-]{0,95})"
    r"(?:/viewer|/(?:tree|blob|resolve)/(?P<revision>[\w.%-]+))?(?:/(?P<part>[^\s?#]*))?(?:[?#]\S*)?",
    re.ASCII,
)
# Of these kinds of file, the first that a repository has is read.
_SUFFIXES = (".parquet", ".jsonl", ".ndjson", ".jsonl.gz", ".json.gz", ".json", ".csv", ".tsv", ".csv.gz")
FILE_SUFFIXES = (*_SUFFIXES, ".gz", ".log", ".txt")
_NOT_DATA = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json", "config.json")


class Address(NamedTuple):
    repo: str
    revision: str | None
    part: str  # a subset, a subset and a split, a folder or a file; empty for the default


def hub_address(text: str) -> Address | None:
    """Parses a dataset's ID or its URL on the Hub. Returns None for anything else, such as another host's URL."""
    found = _ADDRESS.fullmatch(text.strip())
    if found is None:
        return None
    revision = found["revision"] and unquote(found["revision"])
    return Address(found["repo"], revision, unquote(found["part"] or "").strip("/"))


def address_unless_path(text: str) -> Address | None:
    """As `hub_address`, but returns None for what looks like a local path, so that a typo is not sent to the Hub."""
    is_path = os.path.exists(text.partition("/")[0]) or text.lower().endswith(FILE_SUFFIXES)
    return None if is_path and "/datasets/" not in text.partition(":")[2] else hub_address(text)


def open_hub_dataset(address: Address) -> tuple[str, Iterator[str], Callable[[], float | None]]:
    """Returns the dataset's name, its lines, and a function that gives the fraction read so far."""
    from huggingface_hub import HfFileSystem, dataset_info

    with _explained(address.repo):
        info = dataset_info(address.repo, revision=address.revision, files_metadata=True)
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
    label, paths = _chosen(address, sorted(sizes), info.card_data.get("configs") if info.card_data else None)
    total = sum(sizes[path] for path in paths)
    done = 0
    current = None

    def lines() -> Iterator[str]:
        nonlocal done, current
        hub = HfFileSystem(skip_instance_cache=True)
        for path in paths:
            # Parquet reads its columns in turn, with a buffer for each. One shared cache would fetch them many times.
            cache = "none" if path.endswith(".parquet") else "readahead"
            place = f"datasets/{info.id}@{info.sha}/{path}"
            with (
                _explained(address.repo),
                hub.open(place, block_size=limits.MIB, cache_type=cache) as file,
            ):
                current = (DataFile(file, path, sizes[path]), sizes[path])
                current[0].forget()
                yield from current[0]
            done = done + sizes[path]
            current = None

    def share() -> float | None:
        return (done + ((current[0].share() or 0) * current[1] if current else 0)) / total if total else None

    return "/".join(filter(None, [address.repo, label])), lines(), share


def _chosen(address: Address, files: list[str], configs: object) -> tuple[str, list[str]]:
    """Returns the name of the subset, split or folder to read, and its files."""
    splits = _splits(configs)
    part = address.part
    label = next((name for name in splits if not part or part in (name, *name.split("/"))), None)
    if label:
        wanted = [path for path in files if any(_matches(path, pattern) for pattern in splits[label])]
    else:
        wanted = [path for path in files if not part or path == part or path.startswith(f"{part}/")]
    for suffix in _SUFFIXES:
        if paths := [path for path in wanted if path.endswith(suffix) and not path.endswith(_NOT_DATA)]:
            if label is None:
                return part, paths
            return (label if len(splits) > 1 else ""), paths
    choices = f" It has {', '.join(list(splits)[:12])}." if splits and not label else ""
    where = f" in {part!r:.80}" if part else ""
    raise InputError(f"{address.repo} has no Parquet, JSON or CSV file{where}.{choices}")


def _splits(configs: Any) -> dict[str, list[str]]:
    """Returns the file patterns of each "subset/split" in a dataset card's `configs`, with the default first."""
    splits: dict[str, list[str]] = {}
    subsets = [config for config in _listed(configs) if isinstance(config, dict)]
    for config in sorted(subsets, key=lambda each: (not each.get("default"), each.get("config_name") != "default")):
        folder = f"{config['data_dir']}/" if config.get("data_dir") else ""
        entries = [e if isinstance(e, dict) else {"path": e} for e in _listed(config.get("data_files", "*"))]
        for entry in sorted(entries, key=lambda each: each.get("split", "train") != "train"):
            name = f"{config.get('config_name', 'default')}/{entry.get('split', 'train')}"
            splits.setdefault(name, []).extend(f"{folder}{path}" for path in _listed(entry.get("path")))
    return splits


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _matches(path: str, pattern: str) -> bool:
    return fnmatchcase(path, pattern.removeprefix("./").replace("**/", "*"))


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    """Turns the Hub's errors into `InputError`. Their text is left out, since it can hold a signed URL or a token."""
    from huggingface_hub import errors

    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the Hub's client lets through the errors of whichever transport it uses
        if isinstance(error, errors.GatedRepoError):
            cause = "is gated. Accept its terms on the Hub, then log in with `hf auth login` or set HF_TOKEN."
        elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError) or status_of(error) == 404:
            cause = "is no dataset on the Hub. Check the ID; a private dataset needs HF_TOKEN."
        elif status := status_of(error):
            cause = f"cannot be read: the Hub answered {status}."
        else:
            cause = f"cannot be read: the Hub is out of reach ({type(error).__name__})."
        raise InputError(f"{repo} {cause}") from None
