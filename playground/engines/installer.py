"""Building an engine's environment, or adopting the user's own."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from playground.engines.environments import INSTALLABLE, TITLES, Environment, environments_of, find_environment, home
from playground.engines.worker import Worker, WorkerError
from playground.errors import InputError

RELEASES = {"vllm": "0.35.0", "sglang": "1.0.1"}

# The few of an engine's dependencies that its parsers import. Each takes the pin that the release declares.
_SHARED = "transformers openai pybase64 requests aiohttp msgspec partial-json-parser jsonschema psutil pyzmq jinja2"
_NEEDED = {
    "vllm": f"{_SHARED} torch oss-harmony apache-tvm-ffi pillow fastapi cachetools prometheus-client cbor2 blake3 "
    "cloudpickle py-cpuinfo uvloop ijson mistral-common",
    "sglang": f"{_SHARED} meteorjson",
}
_TORCH = "torch==2.13.0"  # only imported, so it need not be the release's own

Progress = Callable[[str], None]


def install_release(engine: str, version: str | None, progress: Progress) -> Environment:
    """Build an environment that holds one release and only what its parsers need. A failure leaves nothing behind."""
    _check_engine(engine)
    version = version or RELEASES[engine]
    if not re.fullmatch(r"\d[0-9a-z.+]{0,39}", version):
        raise InputError(f"{version!r:.60} is not a version, such as {RELEASES[engine]}.")
    folder = _folder(engine, version)
    environment = Environment(engine, version, str(_interpreter(folder)))
    if environment.record.exists():
        progress("Checking the existing environment")
        try:
            return _register(environment)
        except InputError:
            environment.record.unlink()
    try:
        return _build(environment, folder, progress)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def adopt(engine: str, path: Path, label: str) -> Environment:
    """Use an interpreter, an environment or a checkout. A checkout with no `.venv` borrows the release's packages."""
    _check_engine(engine)
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", label):
        raise InputError(f"The label {label!r:.60} must be a lower-case word, such as patch.")
    # Symlinks are not resolved, since a virtual environment's Python is a link to the base interpreter.
    path = Path(os.path.abspath(path.expanduser()))
    checkout = next((root for root in (path, path / "python") if (root / engine / "__init__.py").is_file()), None)
    pythons = [path, _interpreter(path), _interpreter(path / ".venv")]
    if checkout:
        pythons += [Path(release.python) for release in environments_of(engine) if not release.own]
    python = next((candidate for candidate in pythons if candidate.is_file()), None)
    if python is None and checkout:
        raise InputError(f"{path} has no .venv. Run `engines install {engine}` first, and it will use those packages.")
    if python is None:
        raise InputError(f"{path} is not a Python interpreter, an environment or a checkout of {TITLES[engine]}.")
    return _register(Environment(engine, label, str(python), str(checkout) if checkout else None, own=True))


def remove_environment(name: str) -> Environment:
    engine, _, tag = name.strip().lower().partition("@")
    _check_engine(engine)
    environment = find_environment(engine, tag)
    if environment is None:
        raise InputError(f"{name!r:.60} is not installed. `engines list` shows what is.")
    environment.record.unlink()
    if not environment.own:
        shutil.rmtree(_folder(engine, environment.tag), ignore_errors=True)
    return environment


def _folder(engine: str, version: str) -> Path:
    return home() / f"{engine}-{version}"


def _check_engine(engine: str) -> None:
    if engine not in INSTALLABLE:
        raise InputError(f"{engine!r:.60} is not an engine to install. Name vllm or sglang; transformers is built in.")


def _interpreter(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _register(environment: Environment) -> Environment:
    worker = Worker(environment)
    try:
        environment = replace(environment, **worker.start())
        home().mkdir(parents=True, exist_ok=True)
    except (WorkerError, OSError) as error:
        raise InputError(str(error)) from None
    finally:
        worker.stop()
    environment.save()
    return environment


def _build(environment: Environment, folder: Path, progress: Progress) -> Environment:
    def pip(*arguments: str) -> None:
        _run([environment.python, "-m", "pip", "install", "--no-input", "--no-compile", *arguments], progress)

    engine = environment.engine
    progress(f"Creating {folder}")
    _run([sys.executable, "-m", "venv", "--clear", str(folder)], progress)
    pip("--no-deps", "--only-binary", engine, f"{engine}=={environment.tag}")
    declared = _declared(metadata.Distribution.at(next(folder.glob(f"**/site-packages/{engine}-*.dist-info"))))
    declared["torch"] = _TORCH
    pip(*(declared.pop(package, package) for package in _NEEDED[engine].split()))
    if engine == "vllm":
        pip("--no-deps", declared.pop("xgrammar", "xgrammar"))  # its dependencies would bring the GPU compilers
    while True:
        progress("Starting the engine")
        try:
            return _register(environment)
        except InputError as error:  # another release may import further dependencies, so install each
            missing = re.search(r"No module named '(\w+)", str(error))
            package = _normal(missing[1]) if missing else ""
            if package not in declared:
                raise InputError(f"{error}. Install this release in full, and register it with --python.") from None
            pip(declared.pop(package))


def _normal(package: str) -> str:
    return package.lower().replace("_", "-")


def _declared(release: metadata.Distribution) -> dict[str, str]:
    """Each dependency with the versions that the release asks for, and none of its extras."""
    lines = (line for line in release.requires or () if "extra" not in line)
    matches = filter(None, (re.match(r"([\w.-]+)(?:\[.*?\])?([^;]*)", line) for line in lines))
    return {_normal(found[1]): found[1] + found[2].strip() for found in matches}


def _run(command: list[str], progress: Progress) -> None:
    cause = ""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        for line in map(str.strip, child.stdout or ()):
            if line.startswith(("Collecting", "Downloading", "Installing")):
                progress(line.partition(" (from ")[0])
            elif line.lower().startswith("error"):
                cause = line
    if child.returncode:
        raise InputError(f"The environment could not be built. {cause:.300}")
