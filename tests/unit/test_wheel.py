"""The wheel, built by way of the source distribution, holds every file of the package and of the assets."""

import shutil
import subprocess
import sys
from zipfile import ZipFile

import pytest

from tests.support.cases import ROOT


def files_in(folder, prefix):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {f"{prefix}/{path.relative_to(folder).as_posix()}" for path in paths}


@pytest.mark.slow
def test_the_wheel_holds_every_file_even_of_a_new_folder_or_kind(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "node_modules", "tests"))
    for name in ("playground/new/__init__.py", "playground/new/table.csv", "playground/new/__pycache__/stale.pyc"):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).touch()
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == files_in(source / "playground", "playground") | files_in(source / "assets", "playground/assets")
