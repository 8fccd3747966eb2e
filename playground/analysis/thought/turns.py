"""The words with which a model turns back on its own reasoning."""

import re

# These are also ordinary words, so they count only before a pause: "Wait," but not "Wait time is 5 minutes."
_INTERJECTIONS = (
    *("wait", "wait a (?:second|minute|moment|sec)", "wait no", "hold on", "hang on", "actually", "oops", "no wait"),
    *("espera", "espere", "un momento", "en realidad", "na verdade", "peraí", "aspetta", "in realtà"),
    *("attends", "attendez", "en fait", "warte", "warte mal", "moment", "moment mal", "halt", "wacht"),
    *("подожди(?:те)?", "постой(?:те)?", "погоди(?:те)?", "стоп", "зачекай(?:те)?", "(?:po|za)?czekaj", "bekle"),
    *("tunggu", "khoan(?: đã)?", "chờ đã", "انتظر", "لحظة", "مهلا[ً]?", "صبر کن", "רגע", "रुको", "रुकिए", "रुकें", "ठहरो"),
    *("等等", "等一下", "慢着", "不对", "不對", "或者", "いや", "あれ", "잠깐만?", "잠시만요?", "아니"),
)
_PHRASES = (
    *("alternatively", "on second thought", "scratch that", "i made (?:a mistake|an error)", "i was wrong"),
    "(?:that|this)(?:['’]s| is) (?:not right|not correct|wrong|incorrect)",
    "(?:that|this) (?:can['’]?t|cannot) be right",
    "let(?: me|['’]s) (?:re-?(?:consider|think|check|examine|read|visit|do)|double[- ]check|start over|backtrack)",
    "let(?: me|['’]s) (?:(?:check|think|try)(?: that| this| it)? again|try (?:another|a different))",
    *("alternativamente", "pensándolo bien", "alternativement", "alternativ", "in alternativa"),
    *("с другой стороны", "в качестве альтернативы", "بدلا[ً]? من ذلك", "वैकल्पिक रूप से", "아니면", "다시 생각"),
)
_UNSPACED = (
    *(
        "换个(?:思路|角度|方法)",
        "换一种",
        "另一种(?:方法|思路|可能)",
        "或者说",
        "让我(?:再|重新)",
        "再检查",
        "我可能[弄算搞]错",
    ),
    *("(?:ちょっと)?待って", "待てよ", "あるいは", "考え直", "เดี๋ยว", "หรือว่า", "อีกวิธี"),
)
_LEAD_IN = (
    "but|oh|ah|hm+|no|so|okay|ok|well|and|pero|mas|ma|mais|aber|но|нет|хотя"
    "|و?لكن|लेकिन|但是?|不过|哦|嗯|啊|でも|あっ?|아|แต่"
)
_PAUSE = r"\s?(?:[,.!:;…—–，。！、：،।]|-\s|$)"
_TURN = re.compile(
    rf"\W{{0,12}}(?:(?:{_LEAD_IN})\W{{0,5}}){{0,3}}"
    rf"(?:(?:{'|'.join(_INTERJECTIONS)})[*_]{{0,2}}{_PAUSE}|(?:{'|'.join(_PHRASES)})(?![a-z])|{'|'.join(_UNSPACED)})",
    re.IGNORECASE,
)
_TURN_WITHIN = re.compile(r"[,.…?—–] ?(?:but |no,? )?wait[,!—]")


def turns_back(text: str, start: int, end: int) -> bool:
    """Whether a step begins with a phrase such as "Wait," or "Alternatively", or breaks off with "wait"."""
    return bool(
        _TURN.match(text, start, end) or (text.find("wait", start, end) >= 0 and _TURN_WITHIN.search(text, start, end))
    )
