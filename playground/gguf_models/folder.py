"""The folder in the cache that a GGUF model is unpacked into."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playground.cache import cache_home
from playground.errors import InputError
from playground.files import write_text
from playground.gguf_models.header import GgufHeader, Unsupported, read_header
from playground.gguf_models.source import Source, find_source
from playground.sampling import SAMPLING

if TYPE_CHECKING:
    from playground.gguf_models.weights import Weight

WEIGHTS = "model.safetensors"
_LAYOUT = 1  # raise it when a file would be unpacked differently, so that old folders are not used
_LAST_SMALL_FILE = "tokenizer.json"
# Sampling settings whose names differ from ours in a GGUF header, and in an Ollama model's parameters.
_NAMES_IN_HEADER = {"temperature": "temp", "repetition_penalty": "penalty_repeat"}
_NAMES_IN_OLLAMA = {"repetition_penalty": "repeat_penalty"}


class GgufModel:
    """A GGUF model and its folder in the cache. numpy, gguf and tokenizers are imported late, to keep imports fast."""

    def __init__(self, source: Source) -> None:
        self.source = source
        try:
            stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in source.files]
        except OSError as error:
            raise InputError(f"Cannot read {os.path.basename(error.filename)}: {error.strerror}.") from None
        origin = source.files[0].absolute()
        label = re.sub(r"[^\w.-]+", "-", "-".join(origin.parts[-2:]) if source.manifest else origin.name)[:60]
        self._versions = cache_home() / "gguf" / f"{label}-{_digest(str(origin))}"
        self._folder = self._versions / _digest([_LAYOUT, stamps])

    def folder(self) -> Path:
        """The model's folder, with its small files written on first use.

        config.json is missing if it is unsupported.
        """
        if not os.path.isfile(self._folder / _LAST_SMALL_FILE):
            with self._explaining("The tokenizer of {} cannot be read"):
                files = self._small_files()
                self._folder.mkdir(parents=True, exist_ok=True)
                for name, text in files.items():
                    write_text(self._folder / name, text)
        return self._folder

    def weights_size(self) -> int:
        """The size of the unpacked weights, in bytes. Raises `InputError` if they cannot be loaded."""
        if self.has_weights():
            return (self._folder / WEIGHTS).stat().st_size
        with self._explaining("{} cannot be loaded here"):
            return sum(weight.size for weight in self._weights)

    def require_loadable(self) -> None:
        self.weights_size()

    def has_weights(self) -> bool:
        return os.path.isfile(self._folder / WEIGHTS)

    def unpack_weights(self, report: Callable[[int], None]) -> None:
        """Write model.safetensors, reporting the bytes written. It is renamed into place only when complete."""
        from playground.gguf_models.weights import safetensors_of

        draft = self.folder() / f"{WEIGHTS}.draft"
        with self._explaining("{} cannot be loaded here"), self._turn(report):
            if self.has_weights():  # another process unpacked them while this one waited
                return
            for version in self._versions.iterdir():
                if version != self._folder:  # from an earlier version of the file
                    shutil.rmtree(version, ignore_errors=True)
            try:
                with draft.open("wb") as file:
                    for piece in safetensors_of(self._weights):
                        file.write(piece)
                        report(file.tell())
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self._folder / WEIGHTS)
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _turn(self, report: Callable[[int], None]) -> Iterator[None]:
        """Hold the lock on unpacking. `report` is called while waiting, since that is how a run is cancelled."""
        from filelock import FileLock, Timeout  # slow to import, and every command imports this module

        lock = FileLock(self._folder / "unpacking.lock")
        while not lock.is_locked:
            report(0)
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _explaining(self, failure: str) -> Iterator[None]:
        try:
            yield
        except Unsupported as error:
            raise InputError(f"{failure.format(self.source.name)}: {error}. {self.source.how_to_serve}") from None
        except OSError as error:
            raise InputError(
                f"Cannot unpack {self.source.name} into the cache: {error.strerror}. "
                "Set XDG_CACHE_HOME to another folder."
            ) from None

    @cached_property
    def _header(self) -> GgufHeader:
        return read_header(self.source.path)

    @cached_property
    def _config(self) -> dict[str, Any]:
        from playground.gguf_models.config import config_of

        if self.source.has_adapter:
            raise Unsupported("Ollama runs it with an adapter")
        return config_of(self._header)

    @cached_property
    def _weights(self) -> "list[Weight]":
        from playground.gguf_models.weights import list_weights

        return list_weights(self._header, self._config)

    def _small_files(self) -> dict[str, str]:
        from playground.gguf_models.tokenizer import Tokens

        tokens = Tokens(self._header)
        named = {f"{role}_token": tokens.named(role) for role in ("bos", "eos")}
        files = {
            "tokenizer_config.json": json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"} | named),
            "generation_config.json": json.dumps({"eos_token_id": tokens.eos_ids} | self._sampling_defaults()),
        }
        if template := self._template(tokens.forced_bos):
            files["chat_template.jinja"] = template
        with suppress(ValueError):  # the tokenizer is useful without a config; `weights_size` reports the error
            files["config.json"] = json.dumps(self._config)
        return files | {_LAST_SMALL_FILE: tokens.tokenizer().to_str()}

    def _sampling_defaults(self) -> dict[str, Any]:
        defaults: dict[str, Any] = {}
        for name in SAMPLING:
            in_header = self._header.metadata.get(f"general.sampling.{_NAMES_IN_HEADER.get(name, name)}")
            value = self.source.parameters.get(_NAMES_IN_OLLAMA.get(name, name), in_header)
            if isinstance(value, int | float):
                defaults[name] = round(value, 6)  # fp32 holds 0.6 as 0.6000000238
        if "temperature" in defaults:
            defaults["do_sample"] = True
        return defaults

    def _template(self, forced_bos: str | None) -> str:
        """The file's chat template, prefixed with what its engine adds: BOS, and Ollama's opening messages."""
        template = self._header.get("tokenizer.chat_template", str, "")
        if not template:
            return ""
        additions = ""
        if forced_bos and "bos_token" not in template and forced_bos not in template:
            additions += "{{ bos_token }}"
        system = [{"role": "system", "content": self.source.system}] if self.source.system else []
        if system or self.source.messages:
            opening = f"([] if messages[0].role == 'system' else {_literal(system)}) + {_literal(self.source.messages)}"
            additions += f"{{% set messages = {opening} + messages %}}"
        return additions + template


def gguf_model(model: str) -> GgufModel | None:
    """The GGUF model that a name stands for, or None for a folder or a Hub ID."""
    source = find_source(model)
    return GgufModel(source) if source else None


def _literal(value: object) -> str:
    """A value as a Jinja literal. It is JSON with no ASCII escaping, since Jinja misreads escaped surrogate pairs."""
    return json.dumps(value, ensure_ascii=False)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
