"""Loading by Hub ID, against a mock Hub."""

import shutil
import threading
import time
from itertools import dropwhile

import pytest
from huggingface_hub import constants
from transformers import AutoModelForCausalLM

from playground import parse
from playground.generation.runtime import Runtime
from playground.hub import load_vocabulary
from playground.models import plan
from playground.models.memory import Hardware
from playground.models.plan import plan_load
from playground.models.pool import ModelPool
from playground.models.profile import load_profile
from tests.support.loading import altered, drive, greedy_reply, load_once
from tests.support.mock_hub import TOKEN, mock_hub
from tests.support.running import finish, job_for
from tests.support.tiny_models import QUESTION, taught_output, tiny_model
from tests.support.vocabularies import tokenizer_folder


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded")
    shutil.copytree(tiny_model("qwen3"), folder, ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True)
    AutoModelForCausalLM.from_pretrained(tiny_model("qwen3")).save_pretrained(folder, max_shard_size="39MB")
    return folder


@pytest.fixture
def shards(sharded):
    return sorted(sharded.glob("*.safetensors"))


@pytest.fixture
def hub(sharded, tmp_path):
    with mock_hub(tmp_path / "cache") as hub:
        yield hub


@pytest.fixture
def model(hub, sharded, tmp_path):
    """A new ID for each test, since profiles are cached by ID."""
    hub.models[name := f"mock/{tmp_path.name}"] = sharded
    return name


def weights_fetched(hub):
    return [name for name in hub.fetched if name and name.endswith((".safetensors", ".bin"))]


def test_the_size_is_known_first_and_progress_runs_up_to_it(hub, model, shards):
    size = sum(shard.stat().st_size for shard in shards)
    assert plan_load(model).download_bytes == size
    assert not weights_fetched(hub)

    lease, steps = drive(ModelPool().acquire(model))
    assert list(dict.fromkeys(step.stage for step in steps)) == ["check", "download", "load"]
    done = [step.done for step in steps if step.stage == "download"]
    assert done == sorted(done)
    assert (done[0], done[-1]) == (0, size)
    assert greedy_reply(lease.loaded, QUESTION) == taught_output("qwen3")
    assert plan_load(model).download_bytes == 0


def test_a_download_cut_off_keeps_the_old_model_and_finished_files(hub, model, shards):
    pool = ModelPool()
    old = load_once(pool, tiny_model("ernie"))
    hub.cut_off.add(shards[-1].name)
    with pytest.raises(ValueError, match=r"download of mock/.* was cut off"):
        load_once(pool, model)
    assert pool.loaded is old
    assert greedy_reply(old, QUESTION) == taught_output("ernie")

    hub.cut_off.clear()
    hub.fetched.clear()
    assert greedy_reply(load_once(pool, model), QUESTION) == taught_output("qwen3")
    assert weights_fetched(hub) == [shards[-1].name]


@pytest.mark.parametrize("fault", ["cut_off", "dropped"])
@pytest.mark.parametrize(
    "file", ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "generation_config.json"]
)
def test_a_small_file_that_does_not_arrive_is_not_taken_for_absent(hub, model, fault, file, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between the client's retries
    runtime, job = Runtime(), job_for("qwen3", model=model)
    getattr(hub, fault).add(file)
    with pytest.raises(ValueError, match=r"was cut off|the Hub cannot be reached"):
        runtime.start(job)
    getattr(hub, fault).clear()
    trace = runtime.preview(job)
    whole = runtime.preview(job_for("qwen3"))
    assert (trace.prompt_ids, trace.parser, trace.tokenizer.end_of_turn) == (
        whole.prompt_ids,
        "qwen3",
        whole.tokenizer.end_of_turn,
    )


def test_a_run_whose_download_was_cut_off_says_so_and_the_next_one_works(hub, model, shards):
    runtime, job = Runtime(), job_for("qwen3", model=model)
    hub.cut_off.add(shards[0].name)
    with pytest.raises(ValueError, match="was cut off"):
        finish(job, runtime)
    hub.cut_off.clear()
    assert finish(job, runtime).text == taught_output("qwen3")


def test_a_stalled_download_goes_on_reporting_and_can_be_cancelled(hub, model, shards):
    pool = ModelPool()
    hub.flowing.clear()
    steps = pool.acquire(model)
    stalled = dropwhile(lambda step: not step.done, steps)
    assert [next(stalled).stage for _ in range(3)] == ["download"] * 3
    [downloader] = [thread for thread in threading.enumerate() if thread.name == "model-download"]
    steps.close()
    hub.flowing.set()
    downloader.join()
    assert weights_fetched(hub) == [shards[0].name]
    assert greedy_reply(load_once(pool, model), QUESTION) == taught_output("qwen3")


def test_a_model_that_cannot_fit_is_refused_before_its_weights_download(hub, model, monkeypatch):
    monkeypatch.setattr(plan, "hardware", lambda: Hardware("cpu", (480_000_000,)))
    with pytest.raises(ValueError, match=r"does not fit: in fp32 it needs 78 MB.* would fit: bf16 \(39 MB\)"):
        load_once(ModelPool(), model, "fp32")
    assert not weights_fetched(hub)


def test_a_download_larger_than_the_disk_is_refused(hub, model, tmp_path, monkeypatch):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=50_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(ValueError, match=r"download of 78 MB.* 50 MB free"):
        load_once(ModelPool(), model)
    assert not weights_fetched(hub)


def test_pickled_weights_are_never_fetched(hub, model, tmp_path):
    changes = {"model.safetensors": None, "pytorch_model.bin": "weights"}
    hub.models[model] = altered(tiny_model("qwen3"), tmp_path / "pickled", changes)
    with pytest.raises(ValueError, match="Only safetensors"):
        load_once(ModelPool(), model)
    assert not weights_fetched(hub)


@pytest.mark.parametrize("name, cause", [("gated", "is gated"), ("absent", "neither a folder nor a model on the Hub")])
@pytest.mark.parametrize("read", [load_profile, load_vocabulary])
def test_a_refusal_names_its_cause_and_never_the_token(hub, read, name, cause, caplog):
    with pytest.raises(ValueError, match=cause) as refusal:
        read(f"mock/{name}")
    assert TOKEN not in str(refusal.value) + caplog.text


def test_a_mirror_that_only_says_404_still_tells_files_from_models(hub, model):
    hub.names_its_errors = False
    hub.models[model] = tiny_model("qwen3")  # it has no index
    assert plan_load(model).download_bytes > 0
    with pytest.raises(ValueError, match="neither a folder nor a model on the Hub"):
        plan_load("mock/absent")


def test_offline_a_model_loads_from_the_cache_or_says_why_not(hub, model, monkeypatch):
    load_once(ModelPool(), model)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert greedy_reply(load_once(ModelPool(), model), QUESTION) == taught_output("qwen3")
    with pytest.raises(ValueError, match="the Hub cannot be reached"):
        load_once(ModelPool(), "mock/absent")


def test_offline_a_parser_is_inferred_though_the_cache_never_asked_for_a_template_file(hub, model, monkeypatch):
    hub.models[model] = tokenizer_folder("qwen3")  # its template is in tokenizer_config.json
    load_vocabulary(model)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert parse("a", tokenizer=model).parser == "qwen3"
