"""The app away from its checkout: as a wheel, from a git URL, and as a Space."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from playwright.sync_api import expect

from playground.service.space import space_files
from tests.support.app import running_app
from tests.support.cases import ROOT

pytestmark = pytest.mark.slow


def run(*command, **options):
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "repository"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests"))
    run("git", "init", "-q", folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All", cwd=folder)
    return folder


@pytest.fixture
def environment(tmp_path):
    """A new environment that borrows our dependencies, and not our editable install, whose .pth it never reads."""
    folder = tmp_path / "environment"
    venv.create(folder, symlinks=True)
    packages = run(folder / "bin" / "python", "-c", "import site; print(site.getsitepackages()[0])").strip()
    Path(packages, "dependencies.pth").write_text(site.getsitepackages()[0])
    return folder / "bin"


def check_page(visit):
    expect(visit.about).to_contain_text("recorded")
    expect(visit.cell(0)).to_have_css("position", "relative")
    visit.example("gpt-oss")
    expect(visit.answer).to_have_text("9.9 is larger.")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_serves_the_page_with_its_assets(source, repository, environment, tmp_path, visit_at):
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
        package = next((tmp_path / "dist").glob("*.whl"))
    run(environment / "python", "-m", "pip", "install", "-q", "--no-deps", "--ignore-installed", package, cwd=tmp_path)
    shutil.rmtree(repository)
    command = environment / "reasoning-playground"
    listed = json.loads(run(command, "deploy", "owner/name", "--dry-run", "--json", cwd=tmp_path))["files"]
    assert set(listed) == {name for name in space_files() if not name.startswith(("LICENSE", "docs/"))}
    with running_app(command=[command], folder=tmp_path) as app:
        check_page(visit_at(app.url))


def test_a_space_starts_from_its_own_files_in_public_mode(environment, tmp_path, visit_at):
    for name, content in space_files().items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_bytes(content)
    python = os.environ.get("SPACE_PYTHON", environment / "python")  # to try the Space's own version of Python
    with running_app(command=[python, "app.py"], folder=tmp_path / "space", env={"SPACE_ID": "owner/name"}) as app:
        visit = visit_at(app.url)
        check_page(visit)
        expect(visit.page.get_by_role("tab", name="Server")).to_have_count(0)


def test_the_front_matter_fits_the_requirements_and_zero_gpu():
    files = space_files()
    front = yaml.safe_load(files["README.md"].decode().split("---")[1])
    required = {(each := Requirement(line)).name: each for line in files["requirements.txt"].decode().splitlines()}
    assert front["sdk"] == "gradio"
    assert front["app_file"] in files
    assert front["python_version"] in ("3.10.13", "3.12.12")
    assert {front["sdk_version"], version("gradio")} <= set(
        required["gradio"].specifier.filter([front["sdk_version"], version("gradio")])
    )
    assert len(front["short_description"]) <= 60
