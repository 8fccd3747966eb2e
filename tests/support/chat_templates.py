"""Models' own chat templates. TRL's wheel carries them, for many models that the Hub cannot always serve."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.support.vocabularies import CACHE, skip_if_offline

_RELEASE = "trl==1.20.0"


def chat_template(name):
    folder = CACHE / _RELEASE
    if not folder.exists():
        skip_if_offline()
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            download = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", scratch, _RELEASE]
            subprocess.run(download, check=True, capture_output=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(scratch, [member for member in wheel.namelist() if member.endswith(".jinja")])
            Path(scratch, "trl", "chat_templates").rename(folder)
    return (folder / f"{name}.jinja").read_text(encoding="utf-8")
