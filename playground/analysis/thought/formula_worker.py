"""The process behind `formulas.py`. Each line that it reads is two formulas; it answers whether they are the same."""

import cmath
import faulthandler
import json
import math
import sys
import time
import zlib
from functools import lru_cache
from typing import Any

from latex2sympy2_extended import NormalizationConfig
from math_verify import LatexExtractionConfig, parse, verify
from sympy import Expr, FiniteSet, I, Interval, Tuple

# Only LaTeX is parsed: math-verify's reader of plain expressions goes through `eval`. It would also drop units.
_LATEX = LatexExtractionConfig(
    normalization_config=NormalizationConfig(basic_latex=True, malformed_operators=True, units=False, boxed="none")
)
_DIGITS = 12


def are_same(one: str, other: str) -> bool:
    first = _parsed(one)
    second = _parsed(other)
    if not (first and second) or _differ_in_worth(one, other):
        return False
    if _is_set_and_sequence(first[0], second[0]) or _is_set_and_sequence(second[0], first[0]):
        return False
    # `verify` is lenient toward its second argument. Neither formula is the reference here, so both orders must agree.
    options: dict[str, Any] = {"float_rounding": _DIGITS, "timeout_seconds": None}
    return bool(verify(first, second, **options) and verify(second, first, **options))


@lru_cache(maxsize=1024)
def _parsed(latex: str) -> list[Any]:
    found = parse(f"${latex}$", [_LATEX], fallback_mode="no_fallback", extraction_mode="first_match", parsing_timeout=0)
    return [_with_imaginary_unit(formula) for formula in found]


def _with_imaginary_unit(formula: Any) -> Any:
    """Replaces the letter i with the imaginary unit. Otherwise math-verify misses that e^(i pi) is -1."""
    letters = [letter for letter in getattr(formula, "free_symbols", ()) if letter.name == "i"]
    return formula.xreplace(dict.fromkeys(letters, I)) if letters else formula


def _is_set_and_sequence(one: object, other: object) -> bool:
    """Whether `one` is a set and `other` a tuple or interval. math-verify would equate {1, 2} with (1, 2)."""
    return isinstance(one, FiniteSet) and isinstance(other, Tuple | Interval)


def _differ_in_worth(one: str, other: str) -> bool:
    """Whether both formulas evaluate to numbers, and those differ.

    This spares most pairs a slow simplification, and tells apart tiny numbers, which math-verify rounds to zero.
    """
    first = _worth(one)
    second = _worth(other)
    return first is not None and second is not None and not cmath.isclose(first, second, rel_tol=10**-_DIGITS)


@lru_cache(maxsize=1024)
def _worth(latex: str) -> complex | None:
    """Evaluates a formula, with a fixed number for each letter. Returns None for a set, an equation or the like."""
    [formula] = _parsed(latex)
    if not isinstance(formula, Expr):
        return None
    try:
        letters = {letter: math.log(3 + zlib.crc32(str(letter).encode()) % 997) for letter in formula.free_symbols}
        worth = complex(formula.evalf(20, subs=letters, strict=True))
    except Exception:  # sympy has an error class for each way in which a formula can have no number
        return None
    return worth if cmath.isfinite(worth) else None


def main() -> None:
    seconds = float(sys.argv[-1])
    replies = sys.stdout
    sys.stdout = sys.stderr
    are_same(r"\frac{(x+1)^2}{2}", r"\frac{1}{2}x^2+x+0.5")  # loads the rest of sympy before any pair is timed
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        # Exit if this pair takes too long. faulthandler's timer works while a huge power holds the GIL, and even if the
        # parent has been killed.
        faulthandler.dump_traceback_later(seconds, exit=True)
        start = time.monotonic()
        is_same = are_same(*json.loads(line))
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps([is_same, time.monotonic() - start]), file=replies, flush=True)


if __name__ == "__main__":
    main()
