"""The files of a Hugging Face Space that runs this release, and their upload."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from playground import limits
from playground.errors import InputError
from playground.hub import status_of
from playground.view.assets import ASSETS

_PACKAGE = Path(__file__).parents[1]
_CODE_SUFFIXES = {".py", ".typed", ".json", ".toml", ".js", ".css", ".html", ".svg", ".txt"}
_ENTRY_POINT = "from playground.cli import main\n\nmain()\n"
_MANUAL_SUFFIXES = {".md", ".png", ".gif", ".webp"}
_ADVICE = {
    401: "deploying needs a write token: run `hf auth login`",
    402: "a free account can host this app only with --hardware zero-a10g",
}


def space_files() -> dict[str, bytes]:
    """The files to upload, by path.

    They are chosen by folder and suffix, so that nothing else in a checkout, such as a .env file or a saved trace, is
    uploaded.
    """
    files = {
        f"{name}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for name, folder in (("playground", _PACKAGE), ("assets", ASSETS))
        for path in sorted(folder.rglob("*"))
        if path.suffix in _CODE_SUFFIXES and (folder is ASSETS or ASSETS not in path.parents)
    }
    checkout = _PACKAGE.parent
    if ASSETS.parent == checkout:
        manual = [path for path in sorted(checkout.glob("docs/**/*")) if path.suffix in _MANUAL_SUFFIXES]
        beside = ["app.py", "README.md", "requirements.txt", "LICENSE"]
        beside += [path.relative_to(checkout).as_posix() for path in manual]
        return files | {name: (checkout / name).read_bytes() for name in beside}

    installed = metadata.distribution("reasoning-playground")
    requirements = "".join(f"{line}\n" for line in installed.requires or () if "extra ==" not in line)
    texts = {"app.py": _ENTRY_POINT, "README.md": installed.metadata["Description"], "requirements.txt": requirements}
    return files | {name: text.encode() for name, text in texts.items()}


def check_space(space: str, hardware: str | None) -> None:
    from huggingface_hub import SpaceHardware

    known = [kind.value for kind in SpaceHardware]
    if hardware and hardware not in known:
        raise InputError(f"Unknown hardware {hardware!r:.40}. Choose one of {', '.join(known)}.")
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", space):
        raise InputError(f"{space!r:.80} is not a Space's ID, which has the form owner/name.")


def upload(space: str, files: Mapping[str, bytes], private: bool, hardware: str | None) -> str:
    """Create the Space if need be, replace the app's files in one commit, and return its URL."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware

    api = HfApi()
    kind = SpaceHardware(hardware) if hardware else None
    with _explained("create the Space"):
        # Without its hardware, a new Space is on cpu-basic, which a free account may not have.
        url = api.create_repo(
            space, repo_type="space", space_sdk="gradio", space_hardware=kind, private=private or None, exist_ok=True
        )
        if private and not api.space_info(space).private:
            raise InputError(f"{space} exists and is public, so nothing was sent. Make it private in its settings")
    with _explained("upload the files"):
        held = api.list_repo_files(space, repo_type="space")
        stale = [name for name in held if name.startswith(("playground/", "assets/")) and name not in files]
        added = [CommitOperationAdd(name, content) for name, content in files.items()]
        changes = [*added, *map(CommitOperationDelete, stale)]
        api.create_commit(space, changes, repo_type="space", commit_message="Deploy Reasoning Playground")  # type: ignore[arg-type]
    with _explained(f"change the hardware, though the files are now at {url}"):
        # create_repo leaves an existing Space's hardware as it was
        if kind and api.get_space_runtime(space).requested_hardware != kind:
            api.request_space_hardware(space, kind)
    return str(url)


@contextmanager
def _explained(step: str) -> Iterator[None]:
    from huggingface_hub import get_token

    try:
        yield
    except Exception as error:  # the client raises errors of its own, and of its HTTP library
        status = status_of(error)
        said = getattr(error, "server_message", None)
        # Avoid the client's own message for a refusal: it includes the request's URL, which may be signed.
        cause = f"the Hub answered {status}: {said or 'no reason given'}" if hasattr(error, "response") else str(error)
        if token := get_token():
            cause = cause.replace(token, "…")
        cause = " ".join(cause.split())
        message = f"Cannot {step}: {cause[: limits.ERROR_CHARACTERS].rstrip('.')}"
        raise InputError(f"{message} ({_ADVICE[status]})." if status in _ADVICE else f"{message}.") from None
