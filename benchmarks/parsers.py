"""StreamParser, a token at a time: against the engines' parsers, and on long outputs against short ones."""

import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import Any

from benchmarks.engine_speed import seconds_per_token
from benchmarks.row import Row
from playground import StreamParser, read_trace
from tests.support.vocabularies import encode, tokenizer_folder

PROSE = "If the pond is full on day 30, it was half full a day before, since it doubles.\n\nLet me check that again. "
# The prompt, the output's framing, and the peers that take text and that take IDs.
FAMILIES = {
    "qwen3": (
        "<|im_start|>assistant\n",
        "<think>\n{0}\n</think>\n\n{0}",
        ["sglang:qwen3", "transformers:qwen3"],
        ["vllm:qwen3"],
    ),
    "deepseek_r1": ("<｜Assistant｜><think>\n", "{0}\n</think>\n\n{0}", ["sglang:deepseek-r1"], ["vllm:deepseek_r1"]),
    "openai_gptoss": (
        "<|start|>assistant",
        "<|channel|>analysis<|message|>{0}<|end|><|start|>assistant<|channel|>final<|message|>{0}",
        ["sglang:gpt-oss"],
        ["vllm:openai_gptoss"],
    ),
    "hunyuan_a13b": (
        "<|extra_0|>",
        "<think>\n{0}\n</think>\n<answer>\n{0}\n</answer>",
        ["sglang:hunyuan"],
        ["vllm:hunyuan_a13b"],
    ),
}
CALL = '<tool_call>\n{"name": "save", "arguments": {"text": "%s"}}\n</tool_call>\n'
STRESSES = {
    "prose": PROSE,
    "markers": "</think>",
    "near-misses": "</thin <|im_en <tool_cal ",
    "whitespace": " \n\t \n",
    "calls that quote their closer": CALL % "End a call with </tool_call>, on a line of its own.",
}
ROUNDS = 9


def microseconds(family: str, chunks: Sequence[Any], streams: int = 1) -> float:
    """For each chunk, finishing included."""
    tokenizer = None if isinstance(chunks[0], str) else tokenizer_folder(family)
    parsers = [StreamParser(family, FAMILIES[family][0], tokenizer) for _ in range(streams)]
    began = time.perf_counter()
    for stream in parsers:
        for chunk in chunks:
            stream.feed(chunk)
        stream.finish()
    return 1e6 * (time.perf_counter() - began) / len(chunks) / streams


def inputs(family: str, ids: list[int]) -> dict[str, list[Any]]:
    tokens = read_trace(str(ids), tokenizer=tokenizer_folder(family)).tokens or []
    return {"text": [token.text for token in tokens], "IDs": [[token.id] for token in tokens]}


def rows() -> Iterator[Row]:
    for name, text in STRESSES.items():
        unit = encode("qwen3", text)
        for kind, chunks in inputs("qwen3", [*encode("qwen3", "<think>"), *islice(cycle(unit), 127_999)]).items():
            pairs = [(microseconds("qwen3", chunks), microseconds("qwen3", chunks[:1000], 128)) for _ in range(5)]
            long, short = map(min, zip(*pairs, strict=True))
            yield Row(f"Parser at 128k against 1k: {name}, as {kind}", long, short, "µs a token", at_most=1.2)

    for family, (prompt, framing, *peers) in FAMILIES.items():
        yield from _against(family, prompt, framing.format(PROSE * 18), peers)
    calls = f"<think>\n{PROSE * 9}\n</think>\n\n" + CALL % PROSE.replace("\n", " ") * 9
    yield from _against("qwen3", FAMILIES["qwen3"][0], calls, [["sglang:qwen3+qwen"], ["vllm:qwen3+hermes"]])


def _against(family: str, prompt: str, output: str, peers: Sequence[Sequence[str]]) -> Iterator[Row]:
    ids = encode(family, output)
    trace = read_trace(str(ids), encode(family, prompt), tokenizer_folder(family))
    for (kind, chunks), lanes in zip(inputs(family, ids).items(), peers, strict=True):
        theirs, fastest = min((1e6 * seconds_per_token(lane, trace, ROUNDS), lane) for lane in lanes)
        ours = min(microseconds(family, chunks) for _ in range(ROUNDS))
        yield Row(f"`{fastest}` against `StreamParser`, as {kind}", theirs, ours, "µs a token", at_least=2)
