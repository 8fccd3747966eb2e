"""The GGUF file that a name stands for: a path, or a model in Ollama's store on this machine."""

import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playground.errors import InputError
from playground.files import read_text
from playground.gguf_models.header import parts_of

# [[host/]namespace/]model[:tag]. No part starts with a dot, so none leads out of the store.
_OLLAMA_NAME = re.compile(
    r"(?:(?:(?:https?://)?(?P<host>\w[\w.:-]*)/)?(?P<namespace>\w[\w-]*)/)?(?P<model>\w[\w.-]*)(?::(?P<tag>\w[\w.-]*))?"
)
_SERVICE_STORES = ("/usr/share/ollama/.ollama/models", "/var/lib/ollama/.ollama/models", "/var/lib/ollama/models")
_LAYER = "application/vnd.ollama.image."
_DIGEST = re.compile(r"sha256[:-]([0-9a-f]{64})")
_MOST_BYTES = 4 * 2**20  # of a manifest, or a layer of text


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    manifest: Path | None = None
    # What an Ollama model's Modelfile adds to the file:
    parameters: dict[str, Any] = field(default_factory=dict)
    system: str = ""
    messages: list[Any] = field(default_factory=list)
    has_adapter: bool = False

    @property
    def files(self) -> list[Path]:
        """The files to check for changes: if one changes, the model must be unpacked again."""
        return [self.manifest, self.path] if self.manifest else parts_of(self.path)

    @property
    def first_file(self) -> Path:
        """The first part of the model, which is the path to give an engine."""
        return parts_of(self.path)[0]

    @property
    def how_to_serve(self) -> str:
        if self.manifest:
            return _through_ollama(self.name)
        command = f"llama-server -m {shlex.quote(str(self.first_file))} --jinja"
        return f"Serve it with `{command}`, and use `generate --url http://localhost:8080/v1`."


def find_source(model: str) -> Source | None:
    """The GGUF source for a file's path or an Ollama name. None for a folder or a Hub ID."""
    if os.path.isdir(model):
        return None
    if os.path.isfile(model):
        return Source(model, Path(model))
    if manifest := _find_manifest(model):
        return _from_manifest(model, manifest)
    name = _OLLAMA_NAME.fullmatch(model)
    if name and name["tag"]:
        raise InputError(
            f"{model:.120} is not a folder, a Hub ID, or a model that Ollama has on this machine. If it is one of "
            f"Ollama's, run `ollama pull {model:.120}`, or set OLLAMA_MODELS to the folder that holds it."
        )
    if model.lower().endswith(".gguf"):
        raise InputError(f"There is no file {model!r:.200}.")
    return None


def ollama_name(model: str) -> str | None:
    """The name with its tag, if it is an Ollama name, or else None.

    A name with no tag counts only if Ollama has that model on this machine, and then gets `:latest`.
    """
    name = _OLLAMA_NAME.fullmatch(model)
    if name is None or os.path.exists(model):
        return None
    if name["tag"]:
        return model
    return f"{model}:latest" if _find_manifest(model) else None


def _find_manifest(model: str) -> Path | None:
    name = _OLLAMA_NAME.fullmatch(model)
    if name is None or (name["namespace"] and not name["host"] and not name["tag"]):  # owner/name is a Hub ID
        return None
    place = [
        name["host"] or "registry.ollama.ai",
        name["namespace"] or "library",
        name["model"],
        name["tag"] or "latest",
    ]
    for store in _stores():
        # os.walk passes over a folder that is missing or closed to this user. Ollama ignores the case of a name.
        for folder, _, tags in os.walk(store / "manifests", followlinks=True):
            for tag in tags:
                manifest = Path(folder, tag)
                if [part.lower() for part in manifest.parts[-5:]] == ["manifests", *map(str.lower, place)]:
                    return manifest
    return None


def _stores() -> list[Path]:
    """The folders to search for Ollama's models: the user's, then those of the system service."""
    chosen = os.environ.get("OLLAMA_MODELS", "").strip().strip("\"'")
    return [Path(os.path.expanduser(chosen or "~/.ollama/models")), *map(Path, _SERVICE_STORES)]


def _from_manifest(model: str, manifest: Path) -> Source:
    text = read_text(manifest, _MOST_BYTES)
    with suppress(json.JSONDecodeError, LookupError, TypeError, AttributeError):
        layers = {
            layer["mediaType"].removeprefix(_LAYER): _blob(manifest, layer["digest"])
            for layer in json.loads(text).get("layers") or ()
        }
        if "model" not in layers:
            raise InputError(f"Ollama keeps no GGUF file for {model} on this machine. {_through_ollama(model)}")
        texts = {
            kind: read_text(layers[kind], _MOST_BYTES) for kind in layers.keys() & {"params", "system", "messages"}
        }
        if os.path.isfile(layers["model"]):
            return Source(
                model,
                layers["model"],
                manifest,
                parameters={**json.loads(texts.get("params", "{}"))},
                system=texts.get("system", ""),
                messages=[*json.loads(texts.get("messages", "[]"))],
                has_adapter="adapter" in layers,
            )
    raise InputError(f"Ollama's copy of {model} is damaged or incomplete. Run `ollama pull {model}`.")


def _blob(manifest: Path, digest: str) -> Path:
    found = _DIGEST.fullmatch(digest)
    if found is None:
        raise LookupError(digest)
    return manifest.parents[4] / "blobs" / f"sha256-{found[1]}"


def _through_ollama(model: str) -> str:
    return f"Start `ollama serve`, and use `generate --url http://localhost:11434 --model {model}`."
