"""Writes the cases that ship in the package: `python -m tests.support.conformance_cases`."""

import json

from playground.analysis.sweeps.cases import SHIPPED
from playground.engines.tokenizer import known_tags
from playground.hub import load_vocabulary
from playground.sources.attach import attach
from tests.support.cases import load_cases
from tests.support.traces import trace_with
from tests.support.vocabularies import FAMILIES, encode, tokenizer_folder

CASES = {case["id"]: case for case in load_cases("splits.jsonl") if case["parser"] in FAMILIES}


def trace_of(case_id):
    """A case on its family's own tokenizer."""
    case = CASES[case_id]
    family = case["parser"]
    trace = trace_with(undecoded_ids=encode(family, case["output"]), parser=family)
    attach(trace, case["prompt"] and encode(family, case["prompt"]), tokenizer_folder(family))
    return trace


def family_data(family):
    vocabulary = load_vocabulary(tokenizer_folder(family))
    traces = {case_id: trace_of(case_id) for case_id, case in CASES.items() if case["parser"] == family}
    tokens = [token for trace in traces.values() for token in [*(trace.prompt.tokens or ()), *trace.tokens]]
    pieces = {token.piece: token.id for token in tokens}
    added = {text: i for text, i in vocabulary.added_tokens.items() if text in pieces or text in known_tags()}
    return {
        "vocabulary": {
            "pieces": {piece: i for piece, i in pieces.items() if piece not in added},
            "added": added,
            "special": [i for i in vocabulary.special_ids if i in added.values()],
        },
        "end_of_turn": vocabulary.end_of_turn,
        "cases": {case_id: [trace.prompt_ids, trace.output_ids] for case_id, trace in traces.items()},
    }


if __name__ == "__main__":
    lines = (f'"{family}": {json.dumps(family_data(family), ensure_ascii=False)}' for family in FAMILIES)
    SHIPPED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
