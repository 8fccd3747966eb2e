from playground import ToolCall, parse
from tests.support.cases import as_streamed, chunked, each_case, load_cases, streamed
from tests.support.vocabularies import encode, tokenizer_folder

CASES = load_cases("splits.jsonl")


def check(case, output, **options):
    split = parse(output, case["parser"], **options)
    assert (split.reasoning, split.answer) == (case["reasoning"], case["answer"])
    assert split.calls == [ToolCall(**call) for call in case["calls"]]
    assert split.tool_calls == [call["text"] for call in case["calls"]]
    for size in range(1, len(output) + 1):
        assert streamed(chunked(output, size), case["parser"], **options) == as_streamed(split)


@each_case([case for case in CASES if "¦" not in case["output"]])
def test_as_text(case):
    check(case, case["output"], prompt=case["prompt"])


@each_case(CASES)
def test_as_ids(case):
    family = case["parser"]
    prompt = case["prompt"] and encode(family, case["prompt"])
    check(case, encode(family, case["output"]), prompt=prompt, tokenizer=tokenizer_folder(family))
