"""A model's small files, from the Hub, a folder or a GGUF file: its tokenizer, template and configuration."""

import errno
import json
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playground.errors import InputError
from playground.gguf_models.folder import gguf_model
from playground.gguf_models.source import find_source, ollama_name
from playground.trace.local_models import refuse_alias
from playground.vocabulary import Vocabulary

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# Matches the URL of any Hub page of a model: its card, a folder, a file or a discussion. Old IDs have no owner.
_PAGE = re.compile(
    r"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/(?P<id>[^/?#]+(?:/[^/?#]+)??)"
    r"(?:/(?:tree|blob|resolve|raw|commits?)/(?P<revision>[^/?#]+)[^?#]*|/discussions(?:/\d+)?)?/*(?:[?#].*)?"
)


def model_name(model: str) -> str:
    """Normalise a model's name as pasted: strip spaces, expand `~`, and turn the URL of a Hub page into its ID."""
    name = os.path.expanduser(model.strip())
    refuse_alias(name)
    if tagged := ollama_name(name):
        return tagged
    page = _PAGE.fullmatch(name)
    if page and not os.path.exists(name):
        if page["revision"] not in (None, "main"):
            raise InputError(
                f"Only a model's main branch is read, not {page['revision']!r:.60}. Download it to a folder."
            )
        return page["id"]
    if not name:
        raise InputError("Name a model: a Hub ID of the form owner/name, a folder, a GGUF file or a model of Ollama's.")
    return name.rstrip("/") or name


def is_hub_page(address: str) -> bool:
    return _PAGE.fullmatch(address) is not None


def last_edit(model: str) -> int:
    """The latest modification time of a local model's files, or 0. In a cache key, it makes edited files reload."""
    with suppress(OSError, ValueError):
        if source := find_source(model):
            return max(path.stat().st_mtime_ns for path in source.files)
        return max(path.lstat().st_mtime_ns for path in (Path(model), *Path(model).iterdir()))
    return 0


def files_source(model: str) -> str:
    """The Hub ID or the folder that holds a model's small files. Those of a GGUF file are unpacked into one."""
    gguf = gguf_model(model)
    return str(gguf.folder()) if gguf else model


def model_file(model: str, filename: str, tqdm_class: Any = None) -> Path | None:
    """The local path of one of a model's files, downloaded if need be. None if the model has no such file."""
    model = files_source(model_name(model))
    if os.path.isdir(model):
        path = Path(model, filename)
        return path if os.path.isfile(path) else None

    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, filename, tqdm_class=tqdm_class))
    except Exception as error:  # the Hub's client lets through the errors of whichever transport it uses
        raise_unless_absent(model, filename, error)
        return None


def raise_unless_absent(model: str, filename: str, error: Exception) -> None:
    """Raise `InputError` for a failed Hub request, unless the failure only means that the model has no such file."""
    from huggingface_hub import errors, model_info, try_to_load_from_cache

    if isinstance(error, errors.RemoteEntryNotFoundError):
        return
    if status_of(error) == 404:  # a mirror does not say whether it lacks the file or the whole model
        with suppress(errors.HfHubHTTPError):
            model_info(model)
            return
    elif isinstance(error, errors.LocalEntryNotFoundError) and try_to_load_from_cache(model, filename):
        return  # offline, and the cache remembers that there is no such file
    raise InputError(_explain(model, error)) from None


def status_of(error: BaseException) -> int | None:
    responses = (getattr(link, "response", None) for link in (error, error.__cause__))
    return next((int(response.status_code) for response in responses if response is not None), None)


def _explain(model: str, error: BaseException) -> str:
    """A message for a failed Hub request. It never quotes the error, whose text can hold a signed URL or a token."""
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return f"{model} is gated. Accept its terms on the Hub, then log in with `hf auth login` or set HF_TOKEN."
    if isinstance(error, errors.HFValidationError):
        return f"{model!r:.120} is neither a folder nor a Hub ID of the form owner/name."
    if isinstance(error, errors.RepositoryNotFoundError) or status_of(error) == 404:
        return f"{model} is neither a folder nor a model on the Hub. Check the ID; a private model needs HF_TOKEN."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
        return f"Cannot write {model} to the Hub's cache: {error.strerror}. Set HF_HOME to another folder."
    if status := status_of(error):
        return f"{model} is not a folder, and the Hub answered {status} for it. Check the ID and HF_TOKEN."
    if isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled):
        return f"{model} is not a folder or wholly in the cache, and the Hub cannot be reached."
    return f"The download of {model} was cut off ({type(error).__name__}). Try again: finished files are kept."


def first_line(error: BaseException | str) -> str:
    """A library's error message, shortened to one line. If the first line ends in a colon, later lines are kept too."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip(" \t^~")]  # drops ^~~~ underlines
    if not lines:
        return type(error).__name__
    kept = lines if lines[0].endswith(":") else lines[:1]
    said = " ".join(line if len(line) <= 200 else f"{line[:200]}…" for line in kept)
    return "".join(filter(str.isprintable, said[:400])).rstrip(".: ")


def model_json(model: str, filename: str) -> dict[str, Any]:
    """One of a model's JSON files, parsed. Empty if the model has no such file."""
    path = model_file(model, filename)
    with suppress(OSError, ValueError, RecursionError):
        data = json.loads(path.read_bytes()) if path else {}
        if isinstance(data, dict):
            return data
    raise InputError(f"{filename} of {model} is damaged: it cannot be read as a JSON object.")


def architectures_of(model: str) -> list[str]:
    listed = model_json(model, "config.json").get("architectures") or []
    return [str(name) for name in (listed if isinstance(listed, list) else [listed])]


def chat_template(model: str) -> str:
    """The text of a model's chat template, or "" if it has none."""
    in_settings = model_json(model, "tokenizer_config.json").get("chat_template")
    try:
        path = model_file(model, "chat_template.jinja")
    except InputError:
        from huggingface_hub import is_offline_mode

        if not (in_settings or is_offline_mode()):  # many models lack the file, and a cache may not know that
            raise
        path = None
    return path.read_text(encoding="utf-8", errors="replace") if path else str(in_settings or "")


def load_vocabulary(tokenizer: object) -> Vocabulary:
    """The `Vocabulary` for a model's name, or for a loaded tokenizer of transformers or of `tokenizers`."""
    from tokenizers import Tokenizer

    if isinstance(tokenizer, Vocabulary):
        return tokenizer
    if isinstance(tokenizer, str | os.PathLike):
        model = model_name(os.fspath(tokenizer))
        return _vocabulary_of(model, last_edit(model))
    if isinstance(tokenizer, Tokenizer):
        return Vocabulary(tokenizer)
    if not hasattr(tokenizer, "name_or_path"):
        raise InputError(f"{type(tokenizer).__name__} is not a tokenizer, a Hub ID or a folder.")
    fast = _require_fast(tokenizer)
    return Vocabulary(fast.backend_tokenizer, fast.name_or_path or None, [fast.eos_token] if fast.eos_token else [])


def load_tokenizer(model: str, trust_remote_code: bool = False) -> Any:
    """A fast tokenizer of transformers, converted from a slow one where need be."""
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    has_fast_file = model_file(model, "tokenizer.json") is not None
    settings = model_json(model, "tokenizer_config.json")
    # Download the template now, since transformers silently goes on without it if the connection drops.
    chat_template(model)
    has_code = "auto_map" in settings
    # Load tokenizer.json as it is. The tokenizer class that the R1 distils name would rebuild it with wrong IDs.
    loader: Any = PreTrainedTokenizerFast if has_fast_file and not (has_code and trust_remote_code) else AutoTokenizer
    try:
        tokenizer = loader.from_pretrained(files_source(model), trust_remote_code=trust_remote_code)
    except Exception as error:  # a damaged file raises anything, down to a bare Exception from Rust
        if has_code and not (has_fast_file or trust_remote_code):
            raise InputError(f"The tokenizer of {model} is code of its own, which needs --trust-remote-code.") from None
        if has_fast_file or settings:
            raise InputError(f"The tokenizer of {model} cannot be read: {first_line(error)}.") from None
        raise _missing_tokenizer(model) from None
    tokenizer = _require_fast(tokenizer)
    # Given no files, transformers builds an empty tokenizer of the architecture's class.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise _missing_tokenizer(model)
    return tokenizer


def _missing_tokenizer(model: str) -> ValueError:
    message = f"The tokenizer of {model} is missing: no tokenizer.json."
    if first := min(Path(model).glob("*.gguf"), default=None):
        message += f" To use a GGUF file, name the file itself, such as {first}."
    elif "gguf" in model.lower() and not os.path.isdir(model):
        message += f" To use one of its GGUF files, fetch it with `hf download {model} FILE`, and name that file."
    return InputError(message)


def model_vocabulary(model: str, tokenizer: "Tokenizer", eos_token: object) -> Vocabulary:
    """A model's `Vocabulary`, whose `end_of_turn` has the tokenizer's EOS and those in the model's configuration."""
    tokenizer.no_truncation()
    tokenizer.no_padding()
    listed = model_json(model, "generation_config.json").get("eos_token_id")
    if listed is None:
        listed = model_json(model, "config.json").get("eos_token_id")
    ids = listed if isinstance(listed, list) else [listed]
    pieces = [eos_token, *(tokenizer.id_to_token(i) for i in ids if isinstance(i, int) and 0 <= i < 2**32)]
    return Vocabulary(tokenizer, model, dict.fromkeys(piece for piece in pieces if piece and isinstance(piece, str)))


@lru_cache(maxsize=4)
def _vocabulary_of(model: str, _last_edit: int) -> Vocabulary:
    """Load a model's vocabulary, straight from tokenizer.json if possible: importing transformers takes seconds."""
    from tokenizers import Tokenizer

    if path := model_file(model, "tokenizer.json"):
        try:
            tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # tokenizers raises no narrower type
            raise InputError(f"tokenizer.json of {model} is damaged: {first_line(error)}.") from None
        settings = model_json(model, "tokenizer_config.json")
        # tokenizer_config.json can add tokens that tokenizer.json lacks. In that case transformers must load it.
        added = settings.get("added_tokens_decoder") or {}
        if isinstance(added, dict) and len(added) <= len(tokenizer.get_added_tokens_decoder()):
            eos = settings.get("eos_token")
            return model_vocabulary(model, tokenizer, eos.get("content") if isinstance(eos, dict) else eos)
    loaded = load_tokenizer(model)
    return model_vocabulary(model, loaded.backend_tokenizer, loaded.eos_token)


def _require_fast(tokenizer: Any) -> Any:
    if getattr(tokenizer, "backend_tokenizer", None) is None:
        raise InputError(
            f"{type(tokenizer).__name__} is a slow tokenizer that transformers cannot convert. "
            "Use a copy of the model that has a tokenizer.json."
        )
    return tokenizer
