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

from playground.engines.environments import INSTALLABLE, TITLES, Install, find_install, home, installs_of
from playground.engines.worker import Worker, WorkerError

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


def install_release(engine: str, version: str | None, progress: Progress) -> Install:
    """Build an environment that holds one release and only what its parsers need. A failure leaves nothing behind."""
    _check_engine(engine)
    version = version or RELEASES[engine]
    if not re.fullmatch(r"\d[0-9a-z.+]{0,39}", version):
        raise ValueError(f"{version!r:.60} is not a version, such as {RELEASES[engine]}.")
    folder = _folder(engine, version)
    install = Install(engine, version, str(_interpreter(folder)))
    if install.record.exists():
        progress("Checking the existing environment")
        try:
            return _register(install)
        except ValueError:
            install.record.unlink()
    try:
        return _build(install, folder, progress)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def adopt(engine: str, path: Path, label: str) -> Install:
    """Use an interpreter, an environment or a checkout. A checkout with no `.venv` borrows the release's packages."""
    _check_engine(engine)
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", label):
        raise ValueError(f"The label {label!r:.60} must be a lower-case word, such as patch.")
    path = Path(os.path.abspath(path.expanduser()))  # not resolved: a link to Python is what makes an environment
    checkout = next((root for root in (path, path / "python") if (root / engine / "__init__.py").is_file()), None)
    pythons = [path, _interpreter(path), _interpreter(path / ".venv")]
    if checkout:
        pythons += [Path(release.python) for release in installs_of(engine) if not release.own]
    python = next((candidate for candidate in pythons if candidate.is_file()), None)
    if python is None and checkout:
        raise ValueError(f"{path} has no .venv. Run `engines install {engine}` first, and it will use those packages.")
    if python is None:
        raise ValueError(f"{path} is not a Python interpreter, an environment or a checkout of {TITLES[engine]}.")
    return _register(Install(engine, label, str(python), str(checkout) if checkout else None, own=True))


def remove_install(name: str) -> Install:
    engine, _, tag = name.strip().lower().partition("@")
    _check_engine(engine)
    install = find_install(engine, tag)
    if install is None:
        raise ValueError(f"{name!r:.60} is not installed. `engines list` shows what is.")
    install.record.unlink()
    if not install.own:
        shutil.rmtree(_folder(engine, install.tag), ignore_errors=True)
    return install


def _folder(engine: str, version: str) -> Path:
    return home() / f"{engine}-{version}"


def _check_engine(engine: str) -> None:
    if engine not in INSTALLABLE:
        raise ValueError(f"{engine!r:.60} is not an engine to install. Name vllm or sglang; transformers is built in.")


def _interpreter(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _register(install: Install) -> Install:
    worker = Worker(install)
    try:
        install = replace(install, **worker.start())
        home().mkdir(parents=True, exist_ok=True)
    except (WorkerError, OSError) as error:
        raise ValueError(str(error)) from None
    finally:
        worker.stop()
    install.save()
    return install


def _build(install: Install, folder: Path, progress: Progress) -> Install:
    def pip(*arguments: str) -> None:
        _run([install.python, "-m", "pip", "install", "--no-input", "--no-compile", *arguments], progress)

    engine = install.engine
    progress(f"Creating {folder}")
    _run([sys.executable, "-m", "venv", "--clear", str(folder)], progress)
    pip("--no-deps", "--only-binary", engine, f"{engine}=={install.tag}")
    declared = _declared(metadata.Distribution.at(next(folder.glob(f"**/site-packages/{engine}-*.dist-info"))))
    declared["torch"] = _TORCH
    pip(*(declared.pop(package, package) for package in _NEEDED[engine].split()))
    if engine == "vllm":
        pip("--no-deps", declared.pop("xgrammar", "xgrammar"))  # its dependencies would bring the GPU compilers
    while True:
        progress("Starting the engine")
        try:
            return _register(install)
        except ValueError as error:  # another release may import more of what it declares
            missing = re.search(r"No module named '(\w+)", str(error))
            if not missing or (package := _normal(missing[1])) not in declared:
                raise ValueError(f"{error}. Install this release in full, and register it with --python.") from None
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
        raise ValueError(f"The environment could not be built. {cause:.300}")
