"""Write the constructed examples into assets/examples: python -m scripts.make_examples

The recorded ones are the output of `reasoning-playground generate --out`, and are not made here.
"""

import json
import re

from playground import read_trace
from playground.trace import TraceBuilder
from playground.view.assets import ASSETS
from tests.support.vocabularies import FAMILIES, encode, tokenizer_folder

FORMATS = "2-formats"
FAILURES = "3-classic-failures"
SERVERS = "4-from-servers"


def chatml(question, opening=""):
    return f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n{opening}"


def harmony(question):
    return f"<|start|>user<|message|>{question}<|end|><|start|>assistant"


def tokenised(family, prompt, output, lanes=(), finish_reason="stop"):
    trace = read_trace(str(encode(family, output)), encode(family, prompt), tokenizer_folder(family))
    TraceBuilder(trace).set_tokenizer(name=None, is_stand_in=bool(FAMILIES[family][1]))
    TraceBuilder(trace).describe(parser=family)
    TraceBuilder(trace).end(finish_reason=finish_reason)
    if lanes:
        trace.trace_set.saved_lanes[0] = list(lanes)
    spare = re.compile("reserved|place▁holder")
    TraceBuilder(trace).set_tokenizer(
        added_tokens={text: number for text, number in trace.tokenizer.added_tokens.items() if not spare.search(text)},
        special_ids=[
            number for number in trace.tokenizer.special_ids if number in trace.tokenizer.added_tokens.values()
        ],
    )
    return trace


def response(parser, choice, prompt=None):
    kind = "text_completion" if "text" in choice else "chat.completion"
    body = {"object": kind, "choices": [{"index": 0, "finish_reason": "stop", "stop_reason": None} | choice]}
    trace = read_trace(json.dumps(body), prompt)
    TraceBuilder(trace).describe(parser=parser)
    return trace


def message(content, **reasoning):
    return {"message": {"role": "assistant", "content": content, **reasoning}}


def stream(parser, deltas):
    choices = [*({"delta": {"content": delta}} for delta in deltas), {"delta": {}, "finish_reason": "stop"}]
    events = (json.dumps({"object": "chat.completion.chunk", "choices": [{"index": 0} | each]}) for each in choices)
    trace = read_trace("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))
    TraceBuilder(trace).describe(parser=parser)
    return trace


def examples():
    yield (
        FORMATS,
        "Qwen3",
        "Each marker is one token. The tool call is in neither pane.",
        tokenised(
            "qwen3",
            chatml("Do I need a coat in Tromsø?"),
            "<think>\nI cannot know today's weather, so I should call the forecast tool.\n</think>\n\nLet me look.\n\n"
            '<tool_call>\n{"name": "forecast", "arguments": {"city": "Tromsø"}}\n</tool_call><|im_end|>',
        ),
    )
    yield (
        FORMATS,
        "DeepSeek-R1",
        "The template writes the opener, so the output holds only the closer.",
        tokenised(
            "deepseek_r1",
            "<｜begin▁of▁sentence｜><｜User｜>What is the area of a circle of radius 3?<｜Assistant｜><think>\n",
            "The area is $\\pi r^2$, and $r = 3$.\n</think>\n\nThe area is $9\\pi \\approx 28.3$.<｜end▁of▁sentence｜>",
        ),
    )
    yield (
        FORMATS,
        "gpt-oss",
        "There are no tags: each message's header names its channel.",
        tokenised(
            "openai_gptoss",
            harmony("Which is larger, 9.9 or 9.11?"),
            "<|channel|>analysis<|message|>Compare tenths: 9 against 1.<|end|>"
            "<|start|>assistant<|channel|>final<|message|>**9.9** is larger.<|return|>",
        ),
    )
    yield (
        FORMATS,
        "Hunyuan A13B",
        "The answer has a wrapper of its own, which is in neither pane.",
        tokenised(
            "hunyuan_a13b",
            "<|startoftext|>How many edges has a cube?<|extra_0|>",
            "<think>\nFour on top, four below and four upright\n</think>\n<answer>\nTwelve\n</answer><|eos|>",
        ),
    )
    yield (
        FORMATS,
        "ERNIE 4.5",
        "The prompt opens the block, and <response> frames the answer.",
        tokenised(
            "ernie45",
            chatml("How many seconds are in an hour?", "<think>\n"),
            "Sixty minutes of sixty seconds.\n</think>\n<response>\n3,600 seconds.\n</response>\n<|im_end|>",
        ),
    )
    yield (
        FORMATS,
        "No parser",
        "Under none and disabled, all is answer and the tags leak.",
        tokenised(
            "qwen3",
            chatml("Name a prime above 50."),
            "<think>\n51 is 3 times 17, but 53 works.\n</think>\n\n53<|im_end|>",
            ["none", "disabled", "qwen3"],
        ),
    )

    yield (
        FAILURES,
        "<|constrain|> header",
        "One extra token in the header, and gpt_oss_exact never sees reasoning end.",
        tokenised(
            "openai_gptoss",
            harmony("Give the capital of Peru as JSON."),
            "<|channel|>analysis<|message|>One key will do.<|end|>"
            '<|start|>assistant<|channel|>final <|constrain|>JSON<|message|>{"capital": "Lima"}<|return|>',
            ["openai_gptoss", "gpt_oss_exact"],
        ),
    )
    yield (
        FAILURES,
        "Opener in the prompt",
        "qwen3_strict ignores the prompt, so it files the thinking and </think> as answer.",
        tokenised(
            "qwen3",
            chatml("What is 15% of 80?", "<think>\n"),
            "Ten percent is 8, and five percent is 4.\n</think>\n\nIt is 12.<|im_end|>",
            ["qwen3", "qwen3_strict"],
        ),
    )
    yield (
        FAILURES,
        "Multi-token markers",
        "Hunyuan's tags take three tokens each, and share their last with a newline.",
        tokenised(
            "hunyuan_a13b",
            "<|startoftext|>Is 221 prime?<|extra_0|>",
            "<think>\nIt is 13 times 17.\n</think>\n<answer>\nNo: 13 × 17.\n</answer><|eos|>",
            ["hunyuan_a13b", "qwen3"],
        ),
    )
    yield (
        FAILURES,
        "Doubled closer",
        "The second </think> is a marker too, and content starts after it.",
        tokenised(
            "qwen3", chatml("What is 6 cubed?"), "<think>\n36 times 6 is 216.\n</think>\n</think>\n\n216<|im_end|>"
        ),
    )
    yield (
        FAILURES,
        "Spelled tag",
        "The first </think> is spelled in ordinary tokens. Only ID 151668 closes the block.",
        tokenised(
            "qwen3",
            chatml("Which tag ends your thinking?"),
            "<think>\nThey mean </¦think> here, so I will name it.\n</think>\n\nThe closing think tag.<|im_end|>",
        ),
    )
    yield (
        FAILURES,
        "Cut-off",
        "The token limit came before the closer, so the answer is empty.",
        tokenised(
            "qwen3",
            chatml("Is 1,001 prime?"),
            "<think>\nIt is odd, and its digits sum to 2. Try 7: 7 times 143 is",
            finish_reason="length",
        ),
    )

    yield (
        SERVERS,
        "Server's own split",
        "The server split off the reasoning, so its split leads as the native lane.",
        response("qwen3", message("\n\nAbout 42 km.", reasoning="\nA marathon is 42.195 km.\n")),
    )
    yield (
        SERVERS,
        "JSON in reasoning",
        "The grammar ran from the first token, so the closer could never be written.",
        response("deepseek_r1", message(None, reasoning='{"city": "Lima", "population": 10000000}')),
    )
    yield (
        SERVERS,
        "Thinking switch",
        "The prompt closed the block, and the server still filed the reply as reasoning.",
        response(
            "qwen3",
            message(None, reasoning="Bees have six legs."),
            chatml("How many legs has a bee?", "<think>\n\n</think>\n\n"),
        ),
    )
    yield (
        SERVERS,
        "Wrong parser",
        "Harmony output went through a parser that waits for </think>.",
        response(
            "deepseek_r1",
            message(
                None,
                reasoning="<|channel|>analysis<|message|>Simple.<|end|><|start|>assistant<|channel|>final<|message|>Paris.",
            ),
        ),
    )
    yield (
        SERVERS,
        "Marker across chunks",
        "Each tag straddles two deltas, and the server missed both.",
        stream("qwen3", ["<th", "ink>\nTwice 21", " is 42.\n</thi", "nk>\n\nIt is", " 42."]),
    )
    yield (
        SERVERS,
        "Field name",
        "The reasoning is there, but not in the field that older clients read.",
        response("qwen3", message("Jupiter.", reasoning="The largest planet is Jupiter.", reasoning_content=None)),
    )
    yield (
        SERVERS,
        "Stop string",
        "A stop string meant for the answer fired inside reasoning.",
        response(
            "qwen3",
            {"text": "<think>\nI will list the facts first.\n", "stop_reason": "Answer:"},
            chatml("Why is the sky blue?"),
        ),
    )
    yield (
        SERVERS,
        "Tool call in reasoning",
        "The call opens before any closer, so some parsers lose it.",
        response(
            "qwen3",
            {"text": '<think>\nI need the time.\n<tool_call>\n{"name": "clock", "arguments": {}}\n</tool_call>'},
            chatml("What time is it?"),
        ),
    )
    yield (
        SERVERS,
        "Tokens stripped",
        "Special tokens were skipped, which left only the channels' names.",
        response("openai_gptoss", {"text": "analysisA simple sum.assistantfinalIt is 7."}),
    )


if __name__ == "__main__":
    for number, (group, title, note, trace) in enumerate(examples(), 1):
        TraceBuilder(trace).describe(origin="constructed", title=title, note=note)
        (ASSETS / "examples" / group).mkdir(exist_ok=True)
        trace.save(ASSETS / "examples" / group / f"{number:02}-{'-'.join(re.findall('[a-z0-9]+', title.lower()))}.json")
