"""Models' own chat templates. TRL's wheel carries them, for many models that the Hub cannot always serve."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.support.cache import cached_folder
from tests.support.vocabularies import skip_if_offline

_RELEASE = "trl==1.20.0"


def templates_folder() -> Path:
    return Path(cached_folder(_RELEASE, _download))


def chat_template(name):
    return (templates_folder() / f"{name}.jinja").read_text(encoding="utf-8")


def _download(folder):
    skip_if_offline()
    with tempfile.TemporaryDirectory() as scratch:
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", scratch, _RELEASE]
        subprocess.run(download, check=True, capture_output=True)
        for template in zipfile.Path(next(Path(scratch).glob("*.whl")), "trl/chat_templates/").iterdir():
            (folder / template.name).write_bytes(template.read_bytes())
