"""Jobs on a scripted server: faults, Stop and concurrency. `tests/engines/test_jobs.py` has the real servers."""

import json
import string
import threading
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from playground import parse, read_trace
from playground.generation.job import Job, branch_job
from playground.generation.prompt import encode_continuation, foreign_token
from playground.generation.served.runtime import ServedRuntime
from playground.generation.served.vocabulary import _fitted
from playground.generation.settings import Settings
from playground.trace import Token, TraceBuilder, text_of
from playground.trace.file import dump_trace
from playground.vocabulary import Vocabulary
from tests.support.mock_server import DROP, HANG, mock_server
from tests.support.servers.mock_engine import decode, encode, events, mock_engine
from tests.support.traces import trace_with
from tests.support.vocabularies import tokenizer

OUTPUT = "Hm, 中文 🦩.</think>4<|im_end|>"
KEY = "sk-hunter2hunter2"


def start(server, samples=1, **values):
    job = Job("listed", messages=[{"role": "user", "content": "2+2?"}], settings=Settings(**values), samples=samples)
    return ServedRuntime(server.url, KEY, None).start(job)


def finished(run):
    list(run)
    run.adopt()
    return run.traces


def completions(server):
    return [request.body for request in server.requests if request.path == "/v1/completions"]


def test_a_row_has_the_servers_ids_and_the_text_of_characters_that_they_share():
    with mock_engine(lambda _: (200, events(OUTPUT))) as server:
        [trace] = finished(start(server, seed=7, top_k=0))
    assert (trace.output_ids, trace.text, trace.ending.finish_reason) == (encode(OUTPUT), OUTPUT, "stop")
    assert [(token.text, token.partial) for token in trace.tokens[4:7]] == [("", True), ("", True), ("中", False)]
    assert trace.tokens[0].probability == pytest.approx(0.6065, abs=1e-4)
    assert (parse(trace, trace.parser).answer, trace.provenance.runner) == ("4", "SGLang server")
    [sent] = completions(server)
    assert (sent["prompt"], sent["seed"], sent["top_k"]) == (trace.prompt_ids, 7, -1)
    assert "temperature" not in sent and "temperature" not in trace.request.settings  # the server's own applies
    saved = dump_trace(trace)
    assert read_trace(saved).tokens == trace.tokens and KEY not in saved and server.url not in saved


def test_samples_are_concurrent_requests_and_one_failure_loses_nothing_else():
    together = threading.Barrier(4, timeout=30)

    def complete(body):
        together.wait()
        refusal = 500, [json.dumps({"error": {"message": f"No room for {KEY}"}})]
        return {1: refusal, 2: (200, [*events("Hm", None), DROP])}.get(body["seed"], (200, events(OUTPUT)))

    with mock_engine(complete) as server:
        traces = finished(start(server, samples=4, seed=0))
    assert [(trace.text, trace.ending.finish_reason) for trace in traces] == [
        (OUTPUT, "stop"),
        ("", "error"),
        ("Hm", "error"),
        (OUTPUT, "stop"),
    ]
    assert "No room for" in traces[1].ending.error and "dropped the connection" in traces[2].ending.error
    assert KEY not in dump_trace(traces[0])


def test_stop_hangs_up_and_keeps_what_came():
    with mock_engine(lambda _: (200, [*events("Hm, so", None), HANG])) as server:
        with closing(start(server)) as run:
            next(_ for _ in run if run.written >= 5)
        assert server.hung_up.wait(30)
    assert (run.trace.text, run.trace.ending.finish_reason) == ("Hm, s", "stopped")


@pytest.mark.parametrize("hurried", [False, True], ids=["budget", "answer now"])
def test_leaving_reasoning_hangs_up_and_sends_the_way_out(hurried):
    def complete(body):
        is_out = "</think>" in decode(body["prompt"])
        return 200, events("4<|im_end|>") if is_out else [*events("One 🦩 two", None), HANG]

    with mock_engine(complete) as server:
        if hurried:
            run = start(server)
            next(_ for _ in run if run.written >= 5)
            run.answer_now()
        else:
            run = start(server, thinking_budget=5)
        [trace] = finished(run)
        assert server.hung_up.wait(30)
    split = parse(trace, trace.parser)
    assert split.reasoning.startswith("One 🦩") and "two" not in split.reasoning and split.answer == "4"
    assert "".join(token.text for token in trace.tokens if token.forced).strip() == "</think>"
    assert completions(server)[-1]["prompt"] == trace.prompt_ids + trace.output_ids[:-2]


def test_answer_now_waits_for_the_rest_of_a_character_that_is_slow_to_come():
    pieces, go_on = [*events("One 🦩 two", None)], threading.Event()

    def thought():
        yield from pieces[:6]  # the newest is held back
        go_on.wait(30)
        yield from [*pieces[6:], HANG]

    with mock_engine(lambda body: (200, events("4") if "</think>" in decode(body["prompt"]) else thought())) as server:
        run = start(server)
        next(_ for _ in run if run.written >= 5)
        run.answer_now()
        next(run), next(run)  # the server is silent meanwhile
        go_on.set()
        [trace] = finished(run)
    assert (parse(trace, trace.parser).reasoning, len(completions(server))) == ("One 🦩", 2)


def test_a_stop_string_can_spare_the_reasoning():
    with mock_engine(lambda _: (200, [*events("a.b</think>c.de", None), HANG])) as server:
        [trace] = finished(start(server, stop=["."], stop_scope="answer"))
    assert (trace.text, trace.ending.stop_reason) == ("a.b</think>c.", ".")


def test_a_server_that_refuses_logprobs_still_runs_the_job():
    with mock_engine(lambda body: (400, ["no logprobs"]) if "logprobs" in body else (200, events(OUTPUT))) as server:
        assert finished(start(server))[0].text == OUTPUT


def test_what_cannot_be_done_is_refused_by_name():
    no_ids = 'data: {"object": "text_completion", "choices": [{"text": "a", "finish_reason": "stop"}]}\n\n'
    with mock_engine(lambda _: (200, [no_ids])) as server:
        with pytest.raises(ValueError, match="JSON schema cannot be enforced on a server"):
            start(server, json_schema="{}")
        with pytest.raises(ValueError, match="It serves listed"):
            ServedRuntime(server.url, None, "other")
        with pytest.raises(ValueError, match="no token IDs"):
            finished(start(server))
        foreign = read_trace("<think>a</think>b", prompt="Hi")
        TraceBuilder(foreign).set_output(tokens=[Token(65, "<think>", "<think>")])
        with pytest.raises(ValueError, match="another vocabulary"):
            ServedRuntime(server.url, None, None).start(branch_job(foreign, 1, model="listed"))
    for owner, words in (("library", "shows no vocabulary of listed"), ("openai", "does not say which engine")):
        with mock_server(lambda _: (200, ["{}"]), owner) as server, pytest.raises(ValueError, match=words):
            ServedRuntime(server.url, None, None)


@pytest.mark.parametrize(
    ("pieces", "text", "expected"),
    [
        (["<s>", " Hi", " you"], "<s>Hi you", ["<s>", "Hi", " you"]),
        (["caf", "é", " now"], "cafe\u0301 now", ["caf", "e\u0301", " now"]),
    ],
    ids=["an added space", "normalised"],
)
def test_tokens_spell_the_text_where_the_tokenizer_changed_it(pieces, text, expected):
    assert [token.text for token in _fitted([Token(0, piece, piece) for piece in pieces], text)] == expected


def test_any_bytes_decode_as_python_decodes_them():
    with mock_engine(None) as server:
        vocabulary = ServedRuntime(server.url, None, None).profile.vocabulary

        @settings(max_examples=25, deadline=None, derandomize=True)
        @given(st.lists(st.sampled_from([b"a", "中".encode(), "🦩".encode(), "\ufffd".encode(), b"\xe4", b"\x80"])))
        def check(parts):
            ids = list(b"".join([*parts, b"."]))
            assert text_of(vocabulary.decode(ids)) == decode(ids)

        check()


def served_from(tokenizer, template):
    return mock_engine(
        None,
        lambda text: tokenizer.encode(text, add_special_tokens=False).ids,
        lambda ids: tokenizer.decode(ids, skip_special_tokens=False),
        lambda messages: "".join(template.format(**turn) for turn in messages),
    )


def as_read(tokens):
    return [(token.id, token.text, token.partial) for token in tokens]


@pytest.mark.parametrize(
    ("family", "template", "parser", "end_of_turn", "markers"),
    [
        ("qwen3", "<|im_start|>{role}\n{content}<|im_end|>\n", "qwen3", ["<|im_end|>"], "<think> </think> <tool_call>"),
        (
            "openai_gptoss",
            "<|start|>{role}<|channel|>final<|message|>{content}<|end|>",
            "openai_gptoss",
            [],  # <|end|> also ends a thought, so no row may stop at it
            "<|start|> <|channel|> <|message|> <|end|> <|return|> <|call|> <|constrain|>",
        ),
    ],
    ids=["qwen3", "gpt-oss"],
)
def test_a_real_vocabulary_reads_through_a_server_as_it_does_here(family, template, parser, end_of_turn, markers):
    local = Vocabulary(tokenizer(family))
    tokens = local.encode(f"Hm 🦩𓀀𓀁, 饕餮 ௐ  x\n\n{markers} नमस्ते")
    with served_from(tokenizer(family), template) as server:
        profile = ServedRuntime(server.url, None, None).profile
        assert as_read(profile.vocabulary.decode(token.id for token in tokens)) == as_read(tokens)
        assert foreign_token(trace_with(tokens=tokens), profile.vocabulary) is None
        assert foreign_token(trace_with(tokens=profile.vocabulary.encode(text_of(tokens))), local) is None
    assert (profile.parser, profile.vocabulary.end_of_turn) == (parser, end_of_turn)
    assert {*markers.split()} <= profile.vocabulary.added_tokens.keys()
    assert profile.vocabulary.added_tokens.items() <= local.added_tokens.items()


def test_sentencepiece_through_a_server_keeps_its_spaces_and_its_bytes():
    pieces = [*(f"<0x{byte:02X}>" for byte in range(256)), *string.ascii_letters, *string.digits, "▁", "▁a", "▁b"]
    vocab = {piece: number for number, piece in enumerate(pieces)}
    spaced = Tokenizer(models.BPE(vocab, [("▁", "a"), ("▁", "b")], byte_fallback=True))
    spaced.pre_tokenizer = pre_tokenizers.Metaspace()
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    spaced.decoder = decoders.Sequence(steps)
    local, text = Vocabulary(spaced), "a b 中🦩a"
    with served_from(spaced, "{content} ") as server:
        served = ServedRuntime(server.url, None, None).profile.vocabulary
        assert as_read(served.encode(text)) == as_read(local.encode(text)) and text_of(served.encode(text)) == text
        assert encode_continuation(served, text) == encode_continuation(local, text)
        assert foreign_token(trace_with(tokens=local.encode(text)), served) is None
