"""Tells a user's report of an error from a model's explanation of one, by their wording."""

import re

_MET = (
    r"\b(?:I|we)(?:['’](?:m|re|ve)| am| are| have| keep| always| still| just| then| also){0,2}"
    r" (?:get|got|getting|receiv\w+|hit|hitting|seeing|encounter\w*|(?:run|ran|running) into)"
    r"""(?: ["`]| this:| an? [45]\d\d\b|\b[^.\n]{0,60}(?:error|exception|traceback))""",
    r"\b(?:to reproduce|describe the bug|what happened\?|what is the issue\?|relevant log output|any ideas?)",
    r"\b(?:expected|actual) behaviou?r\W*$",
    r"\b(?:bekomme|erhalte|obtengo|recibo|me sale|recebo|ottengo|j['’]obtiens|получаю)\b",
    r"我.{0,30}(?:报错|遇到)|报错如下|复现步骤|エラーが出ます|오류가 납니다",
)
_EXPLAINED = (
    r"\b(?:means|indicates|tells you)\b",
    r"\b(?:to (?:fix|resolve|avoid|solve) (?:it|this|that)|the fix is|here['’]s (?:how|why))\b",
    r"\b(?:occurs|happens|appears|raised|thrown) (?:because|when(?:ever)? you)\b",
    r"\byou(?:['’](?:ll|re|d)| will| may| might| would| should| are)? (?:see|get|seeing|getting)\b",
    r"\b(?:for example|an example|such as|looks? like this|typically|common causes?)\b",
    r"\b(?:bedeutet|significa|signifie|означает)\b",
    r"意味|表示(?!され)|表明|这个错误是|你可以|您可以|의미|뜻입니다",
)
_REPORTS = re.compile("|".join(_MET), re.IGNORECASE | re.MULTILINE)
_EXPLAINS = re.compile("|".join(_EXPLAINED), re.IGNORECASE)
_THINKS_ALOUD = re.compile(
    r".{0,40}(?:\bthe user(?:'s)? (?!message|role|turn|query)|用户(?:问|说|遇到|想))", re.IGNORECASE
)


def reports(prose: str) -> bool:
    """Whether the writer says that they met an error, or fills in the form of a bug report."""
    return bool(_REPORTS.search(prose))


def thinks_aloud(text: str) -> bool:
    """Whether the text begins as a thought does, as in "Okay, the user is asking", though it has no opener."""
    return bool(_THINKS_ALOUD.match(text))


def explains(prose: str) -> bool:
    return bool(_EXPLAINS.search(prose))
