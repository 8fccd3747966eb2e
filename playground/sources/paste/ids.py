"""Token IDs as people print them: bare, as a list, or as a tensor or an array."""

import re

from playground.errors import InputError

_NUMBERS = r"[-\d\s,;.…\[\]]"
_LABEL = r"""["']?[\w .]{0,40}(?:ids|tokens|sequences|outputs?)["']?\s{0,9}[:=]\s{0,9}"""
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
_ELISION = re.compile(r"\d[\s,;\]]*(?:\.\.\.|…)[\s,;\[]*[\d\]]")


def read_ids(text: str) -> list[list[int]] | None:
    """One list for each row. None where the text is not token IDs: one number alone is more likely an answer."""
    text = text.strip()
    printed = _PRINTED.fullmatch(_WRAPPED_ITEM.sub(r"\2\3", text) if text.endswith("]") else text)
    if printed is None:
        return None
    body = printed["inner"] or printed["tuple"] or printed["bare"]
    if _ELISION.search(body):
        raise InputError("Printing left out the middle of these token IDs (...). Print them with .tolist().")
    rows = [words for row in body.split("]") if (words := re.findall(r"[^\s,;\[]+", row))]
    wrong = next((word for row in rows for word in row if not _ID.fullmatch(word)), None)
    if wrong and printed["call"]:
        raise InputError(f"Token IDs are whole numbers from 0 up, and {wrong:.20} is not one.")
    if wrong or not rows or ("[" not in body and len(rows[0]) == 1):
        return None
    if body.count("[") != body.count("]"):
        raise InputError("This list of token IDs is cut off, so an ID may be incomplete. Paste it with both brackets.")
    one_column = all(len(row) == 1 for row in rows)
    return [[int(row[0]) for row in rows]] if one_column else [[int(word) for word in row] for row in rows]
