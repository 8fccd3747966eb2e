"""One test for each use of a library's private or undocumented parts. A failure says what to mend after an upgrade.

Two need more than this folder has: Gradio's stray timer is in tests/browser/test_viewer.py, and SGLang's functions
are in tests/engines/test_private_calls.py.
"""

import asyncio
import inspect

import gradio as gr
import pytest
import torch
from gradio.queueing import Queue
from gradio.routes import App
from transformers import AutoModelForCausalLM
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from playground.engines.drivers import transformers_driver
from playground.models.cpu.quantised import has_fbgemm
from playground.models.overrides import overriding
from playground.models.profile import load_profile
from playground.ui.guards import Page
from playground.ui.launch import NO_STATISTICS
from tests.support.loading import altered
from tests.support.tiny_models import tiny_model


@pytest.mark.parametrize(
    ("pause", "loop"),
    [("sleep_when_free", Queue.start_processing), ("progress_update_sleep_when_free", Queue.start_progress_updates)],
)
def test_gradios_queue_polls_at_the_rate_that_we_set(pause, loop):
    broke = f"ui/page.py sets Blocks._queue.{pause}, which Gradio no longer reads. Its polling may slow a CPU's model."
    assert hasattr(gr.Blocks()._queue, pause) and f"sleep(self.{pause})" in inspect.getsource(loop), broke


def test_gradios_statistics_can_be_switched_off(monkeypatch):
    for name, value in NO_STATISTICS.items():
        monkeypatch.setenv(name, value)
    queue = gr.Blocks()._queue
    queue.events_recorded = 10_000
    summary = queue.compute_analytics_summary([{"function": "a", "status": "success", "process_time": 1}])
    broke = "Gradio ignores the variables in ui/launch.py, so it keeps and sums up every event."
    assert (summary, queue.ANALYTICS_MAX_EVENTS) == ({"functions": {}}, 1), broke


def test_an_event_holds_all_that_the_viewer_sent():
    broke = "ui/viewer.py reads EventData._data, which is gone. Branches and tool results would lose their details."
    assert vars(gr.EventData(None, {"index": 3})).get("_data") == {"index": 3}, broke


@pytest.mark.parametrize("hook", ["preprocess_data", "postprocess_data"])
def test_gradio_passes_every_event_through_our_guard(hook, tmp_path):
    file = {"path": str(tmp_path / "absent"), "meta": {"_type": "gradio.FileData"}}
    with Page() as page:
        gr.Button().click(lambda _: file, gr.JSON(), gr.JSON())
    with pytest.raises(Exception) as raised:
        asyncio.run(page.process_api(0, [file if hook == "preprocess_data" else None]))
    broke = f"Gradio no longer calls Blocks.{hook}, by which ui/guards.py keeps it from fetching a visitor's URL."
    assert isinstance(raised.value, gr.Error) and hook in [frame.name for frame in raised.traceback], broke


def test_gradio_lists_what_was_uploaded():
    broke = "ui/guards.py takes only files in Blocks.upload_file_set, which is no longer filled. No upload would open."
    assert "upload_file_set.update(" in inspect.getsource(App.create_app), broke


@pytest.mark.parametrize("name", ["_is_avx512_bf16_supported", "_is_amx_tile_supported"])
def test_torch_tells_whether_the_cpu_has_bf16(name):
    broke = f"models/cpu/kernels.py calls torch.cpu.{name}, which is gone. No model would run on a CPU."
    assert getattr(torch.cpu, name, lambda: None)() in (True, False), broke


@pytest.mark.skipif("fbgemm" not in torch.backends.quantized.supported_engines, reason="this CPU packs no weights")
def test_torch_packs_and_unpacks_fp16_weights():
    broke = "models/cpu/packing.py uses the fp16 operators of torch.ops.quantized, which are gone or have changed."
    operators, weight = torch.ops.quantized, torch.arange(6.0).view(2, 3)
    assert all(hasattr(operators, f"linear_{name}_fp16") for name in ("prepack", "dynamic", "unpack")), broke
    packed = operators.linear_prepack_fp16(weight, None)
    assert operators.linear_dynamic_fp16(torch.ones(1, 3), packed).tolist() == [[3, 12]], broke
    assert operators.linear_unpack_fp16(packed)[0].equal(weight), broke


@pytest.mark.skipif("fbgemm" not in torch.backends.quantized.supported_engines, reason="this CPU has no FBGEMM")
def test_torch_still_offers_fbgemm_for_int8():
    assert has_fbgemm(), "The operators in models/cpu/quantised.py are gone, so `auto` takes the slower bf16 on a CPU."


def test_transformers_forgets_the_attention_that_a_config_names(tmp_path):
    broke = "Clearing _attn_implementation in models/profile.py no longer works. A model could name a kernel to fetch."
    model = altered(tiny_model("qwen3"), tmp_path, {"config.json": {"attn_implementation": "eager"}})
    config = load_profile(model).config
    assert AutoModelForCausalLM.from_config(config).config._attn_implementation == "sdpa", broke


def test_transformers_looks_up_its_attention_at_every_pass():
    model, calls = AutoModelForCausalLM.from_pretrained(tiny_model("qwen3")), []

    def counted(*arguments, **options):
        calls.append(arguments)
        return sdpa_attention_forward(*arguments, **options)

    with overriding([(ALL_ATTENTION_FUNCTIONS, "sdpa", counted)]):
        model(torch.tensor([[1, 2]]))
    assert calls, "Replacing ALL_ATTENTION_FUNCTIONS['sdpa'] does nothing, so our CPU and GPU attention would not run."


def test_transformers_lists_its_response_templates_where_we_read_them():
    broke = "_RESPONSE_TEMPLATE_FALLBACKS has left cli/serving/utils.py, so the transformers:* lanes are not offered."
    assert "qwen3" in transformers_driver.names(), broke


@pytest.mark.parametrize(
    "name", ["build_response_parser", "parse_assistant_message", "response_events_to_chunks", "ReasoningText"]
)
def test_transformers_serve_has_the_functions_that_its_lanes_call(name):
    from transformers.cli.serving import utils

    assert hasattr(utils, name), f"engines/drivers/transformers_driver.py calls {name}, which `serve` no longer has."
