"""Token IDs as people print them: bare, as a list, or as a tensor or an array."""

import re

from playground.errors import InputError
from playground.sources.siblings import batch_title
from playground.trace import Output, Provenance, Trace
from playground.wording import counted

_NUMBERS = r"[-\d\s,;.…\[\]]"
_LABEL = r"""["']?[\w .]{0,40}(?:ids|tokens|labels|sequences|outputs?)["']?\s{0,9}[:=]\s{0,9}"""
_PRINTED = re.compile(
    rf"(?:(?P<dict>\{{\s{{0,9}}(?=.(?:\w+_ids|tokens).:))?{_LABEL})?"
    rf"(?:(?P<call>(?:\w+\.)?(?:tensor|array)\((?:'\w',\s?)?)(?P<inner>\[{_NUMBERS}*)(?:[a-z]+=[^()]*\)?|\))?"
    rf"|\((?P<tuple>{_NUMBERS}+)\)|(?P<bare>{_NUMBERS}+))"
    r"(?(dict)(?:(?:,\s{0,9})?'attention_mask':[^{}]*)?\})",
    re.IGNORECASE | re.ASCII,
)
_ID = re.compile(r"0|[1-9]\d{0,8}", re.ASCII)
# An item of a list of strings, or of `list(array)` or `list(tensor)`.
_WRAPPED_ITEM = re.compile(
    r"""(?<=[\[\s,])(?:(["'])(\d+)\1|(?:np\.u?int\d\d|tensor)\((\d+)(?:, device='[\w:]+')?\))(?=\s*[,\]])"""
)
_MASKED = "-100"  # in a training row's labels, a token that the loss ignores
_ELISION = re.compile(r"\d[\s,;\]]*(?:\.\.\.|…)[\s,;\[]*[\d\]]")


def traces_of_ids(text: str, remarks: list[str]) -> list[Trace]:
    rows = read_ids(text) or []
    if rows and _MASKED in text:
        remarks = [f"{counted(text.count(_MASKED), 'masked label')} left out", *remarks]
    return [
        Trace(
            output=Output(undecoded_ids=row),
            provenance=Provenance(
                title=batch_title(number) if len(rows) > 1 else None,
                note=", ".join([counted(len(row), "token ID"), *remarks]),
            ),
        )
        for number, row in enumerate(rows)
    ]


def read_ids(text: str) -> list[list[int]] | None:
    """Returns a list of IDs for each row, or None for other text. A lone number is taken for an answer, not an ID."""
    text = text.strip()
    printed = _PRINTED.fullmatch(_WRAPPED_ITEM.sub(r"\2\3", text) if text.endswith("]") else text)
    if printed is None:
        return None
    body = printed["inner"] or printed["tuple"] or printed["bare"]
    if _ELISION.search(body):
        raise InputError("Printing left out the middle of these token IDs (...). Print them with .tolist().")
    rows = list(filter(None, (re.findall(r"[^\s,;\[]+", row) for row in body.split("]"))))
    wrong = next((word for row in rows for word in row if word != _MASKED and not _ID.fullmatch(word)), None)
    if wrong and printed["call"]:
        raise InputError(f"Token IDs are whole numbers from 0 up, and {wrong:.20} is not one.")
    if wrong or not rows or ("[" not in body and len(rows[0]) == 1):
        return None
    if body.count("[") != body.count("]"):
        raise InputError("This list of token IDs is cut off, so an ID may be incomplete. Paste it with both brackets.")
    if all(len(row) == 1 for row in rows):
        rows = [[row[0] for row in rows]]
    unmasked = [[int(word) for word in row if word != _MASKED] for row in rows if {*row} != {_MASKED}]
    if not unmasked:
        raise InputError(f"Every one of these labels is {_MASKED}, so the loss ignores all of them.")
    return unmasked
