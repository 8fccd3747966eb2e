from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground import parse
from playground.analysis.thought import formulas
from playground.analysis.thought.answers import answer_of, value_of
from playground.analysis.thought.values import grouped, told_apart

# Constructed. The answers of a list have one value, and no two lists have the same.
ALIKE = [
    ["1/2", "0.5", r"\boxed{\frac{1}{2}}", r"$\dfrac12$", ".50", "½", "x = 0.5", "0,5", r"\(2^{-1}\)", "5e-1"],
    [
        "1,000",
        "1000",
        r"\boxed{1{,}000}",
        "1 000",
        "10^3",
        r"\boxed{1\,000}",
        "one thousand",
        "１０００",
        "一千",
        "10³",
    ],
    [
        *("3", "three", "Three.", "Each brother has **3** sisters.", "Each brother has three sisters.", "**3**"),
        *(
            "The answer is 3.",
            "Answer: 3 sisters",
            "**Final answer:** 3",
            "答案是三个。",
            "每个兄弟有3个姐妹。",
            "答案：3",
        ),
        *(r"\boxed{3 \text{ sisters}}", "There are 3 r's in strawberry.", "3.0", "<answer>3</answer>", "#### 3"),
        *("1 + 2 = 3", "So 1 plus 2 is 3.", "Ответ: 3", "答えは3です。", "٣", "**Answer: 3**", "**Final Answer**\n\n3"),
        "First \\boxed{2}. No, that forgets her.\n\nSo \\boxed{3}.",
        "Each brother has **three sisters**.\n\nThe girl counts too, and she has 2.",
        *("It is 3.", "The answer is 3, because she counts too.", "3.\n\nLet me know if you have other questions!"),
        "### Final Answer\n\\[\n3\n\\]",
        "Each brother has three sisters: the girl and the two others.",
    ],
    ["1.5", "1 1/2", "1½", r"\boxed{1\frac{1}{2}}", "3/2"],
    ["2018"],
    ["2024-01-05"],
    ["-3", "−3", r"\boxed{-3}", "The result is -3.", "minus 3", "The answer is negative three."],
    ["1.2", r"\boxed{1{,}2}"],
    [r"\boxed{1,2}", r"\boxed{1, 2}", "{1,2}", "{2,1}", r"\boxed{\{2, 1\}}"],
    ["272", "It has **272** pages.\n\nCheck: 9 + 180 + 519 = 708."],
    ["9.11", "**9.11** is larger."],
    ["9.9", "The larger one is 9.9."],
    ["21", "twenty-one", "二十一", "$21", "It costs $21.", r"\boxed{\$21}", "$21$", r"\boxed{21^\circ}"],
    ["3 million", "3,000,000", "300万", r"3 \times 10^6"],
    ["12345678901234567890"],
    ["12345678901234567891"],
    [r"\boxed{\frac{\sqrt{2}}{2}}", r"\frac{1}{\sqrt2}", "√2/2"],
    ["0.707"],
    [r"\boxed{x^2 + 2x + 1}", r"\boxed{(x+1)^2}", r"\boxed{\left(1+x\right)^{2}}"],
    [r"\boxed{x^2 + 1}"],
    [r"\boxed{2\pi}", "2π"],
    [r"\boxed{(1, 2)}", r"\boxed{\left(1,2\right)}"],
    [r"\boxed{(2, 1)}"],
    [r"\boxed{2} and \boxed{3}", "x = \\boxed{2}\ny = \\boxed{3}"],
    ["B", "(B)", "b", "B) Paris", "The answer is B.", "Answer: (b)", r"\boxed{\text{B}}", "**B. Paris**", "Option B"],
    ["A", "答案：A"],
    ["A. A. Milne", "The answer is A. A. Milne."],
    ["T. S. Eliot", "The answer is T. S. Eliot. He wrote it in 1922 or so."],
    ["Yes", "yes.", "Yes, 17 is prime.", "**Yes**, it is.", "是的，17是质数。", r"\boxed{\text{Yes}}", "True"],
    ["No.", "No, 391 is 17 times 23.", "Нет.", "Try 17.\n\n**Answer**: No, it is not prime. It is $17 \\times 23$."],
    ["Paris", "paris.", "The capital is **Paris**.", "The answer is Paris."],
    ["Negative", "The answer is negative because it complains."],
    ["北京", "答案是北京。"],
    ['{"a": 1, "b": [2]}', '{"b":[2.0],"a":1}', 'Here it is:\n```json\n{"b": [2], "a": 1}\n```'],
    ['{"a": true, "b": [2]}'],
    ['{"a": "1", "b": [2]}'],
]
NO_VALUE = [
    *("", "...", "Rain falls on the quiet pond, and the frogs sing.", "It is either 2 or 3.", "It is not 3."),
    *("9.11 is larger than 9.9.", "17 is a prime number.", "She has 2 sisters and 4 brothers.", "Do you mean 3?"),
    *("The capital of France in 1900 was Paris.", "One of them is taller.", r"The answer is \boxed{", r"\boxed{}"),
    *("**Summary**\n\nIt depends on the weather. Ask again later.", "Use **salt** and **pepper** to taste."),
    *("我们需要更多的信息才能回答。", "The answer is that nobody knows for sure.", "It has at least 3 legs."),
    *("So x = 2 and y = 3.", "Tom is 4, and Ann is 6.", "It is prime."),
    *("The answer is not 3.", "The answer is 3 or 4."),
    *("The answer is 42. Actually, wait, it's 43.", "Many think the answer is 10 cents. But it is really 5 cents."),
    *("Answer: No, wait, that is wrong.", "Answer: True, False, False, True"),
    *("No, wait. It is 7.", "Yes, I can help! The capital is Paris.", "True, but the total is 14."),
    *("The book has 272 pages.\n\nCheck: 9 + 180 + 519 = 708.", "Answer:\n1. Boil the water\n2. Add the tea"),
    *("def f(x):\n    return x == 3", "```python\nx = 3\n```", "The party is March 3."),
    *("A dog would be the better pet for you.", "I don't know.", "I cannot say.", "The answer is I can’t tell"),
]


@pytest.mark.parametrize("answers", ALIKE, ids=lambda answers: answers[0])
def test_one_value_is_found_however_it_is_written(answers):
    values, places = grouped(map(value_of, answers))
    assert dict(zip(answers, places, strict=True)) == dict.fromkeys(answers, 0), values


def test_different_values_are_kept_apart():
    for one, other in combinations([value_of(answers[0]) for answers in ALIKE], 2):
        assert not one.equals(other)
    assert grouped(map(value_of, ["5 km", "5", "5 m", "5 kilometres"]))[1] == [0, 0, 1, 0]


@pytest.mark.parametrize(
    "pair",
    ["5 GB|5 MB", "€5|£5", "5 mph|5 km/h", "3 BC|3 AD", "3 May|3 June", "May 3|June 3", "5 squared|5", "2 dozen|2"],
)
def test_the_words_beside_a_number_keep_two_answers_apart(pair):
    assert grouped(map(value_of, pair.split("|")))[1] != [0, 0]


def boxed(pair):
    return [rf"\boxed{{{each}}}" for each in pair]


@pytest.mark.parametrize(
    "pair",
    [
        ("A. Einstein", "A. Lincoln"),
        ("The answer is J. Smith.", "The answer is J. Jones."),
        ("3 more", "3 fewer"),
        ("3 apples", "3 oranges"),
        ("3个苹果", "3个橘子"),
        ("She has 3 more.", "She has 3 fewer."),
        ("The price rose by 5%.", "The price fell by 5%."),
        ("The profit is $5.", "The loss is $5."),
        ("x = 2", "y = 2"),
        ("He is 2 km ahead.", "He is 2 km behind."),
        ("他多了3个。", "他少了3个。"),
        ("5 km north", "5 km south"),
        ("He is **2 years older**.", "He is **2 years younger**."),
        ("5 meters", "5 square meters"),
        ("listen", "silent"),
        ("CO2", "OC2"),
        ("3:4", "6:8"),
        ("1, 2, 3", "3, 2, 1"),
        boxed(["(1, 2]", "[1, 2]"]),
        boxed(["(1, 2, 3)", "(3, 2, 1)"]),
        boxed([r"\{1, 2\}", r"\{1, 2, 3\}"]),
        boxed(["x < 2", "x > 2"]),
        boxed([r"\frac13", "0.333333"]),
        boxed([r"1.5 \times 10^{-20}", r"2.5 \times 10^{-20}"]),
        boxed(["2^{100}", "2^{100} + 1"]),
        boxed([r"2\sqrt2 \text{ cm}", r"2\sqrt2 \text{ km}"]),
        boxed(["2x + y = 1", "1"]),
        boxed(["x = 1, y = 2", "x = 2, y = 1"]),
    ],
    ids=str,
)
def test_two_answers_that_differ_are_shown_to_differ(pair):
    values, places = grouped(told_apart([value_of(answer) for answer in pair]))
    assert places == [0, 1] and values[0].text != values[1].text


@pytest.mark.parametrize(
    "pair",
    [
        ("3 more", "3 extra"),
        ("Adding them up, the total is 12.", "After the sale, the total is 12."),
        ("The count after lunch is 3.", "3 apples"),
        ("5 boxes", "5 box"),
        ("2 berries", "2 berry"),
        ("x = 2", "2"),
        ("1 apple", "1 apples"),
        ("There are 3 r's in it.", "It comes 3 times."),
        ("B. Paris", "(B) Paris, France"),
        ("50%", "50 percent"),
        ("{a, b}", "{b, a}"),
        ("sqrt(8)", "2√2"),
        boxed([r"(-\infty, 0) \cup (1, \infty)", r"(1, \infty) \cup (-\infty, 0)"]),
        boxed(["x < 2", "2 > x"]),
        boxed([r"(0.5, 1)", r"\left(\frac12, 1\right)"]),
        boxed([r"\sin^2 x + \cos^2 x", "1"]),
        boxed([r"\log_2 8", "3"]),
        boxed([r"\binom{5}{2}", "10"]),
        boxed(["5!", "120"]),
        boxed(["2^{100}", str(2**100)]),
        boxed([r"1.5 \times 10^{-3}", "0.0015"]),
        boxed([r"2\sqrt2 \text{ cm}", r"\sqrt{8}"]),
        boxed([r"\begin{pmatrix} 1 \\ 0.5 \end{pmatrix}", r"\begin{bmatrix} 1 \\ \frac12 \end{bmatrix}"]),
    ],
    ids=str,
)
def test_two_ways_to_write_one_answer_are_alike(pair):
    assert grouped(map(value_of, pair))[1] == [0, 0]


@pytest.mark.parametrize("answer", NO_VALUE)
def test_prose_and_doubt_give_no_value(answer):
    assert value_of(answer) is None


@pytest.mark.parametrize(
    "answer, shown",
    [
        ("The answer is 1", None),
        ("She has 3", None),
        ("**Solution**\n\nWe start", None),
        ("He has **3** sisters.\n\nTo see why, count the", "3"),
        ("We start from **2** sisters. Then", None),
        (r"Final answer: \boxed{12", None),
        (r"Final answer: \boxed{12} because", "12"),
        ("The answer is 12. To see why", "12"),
    ],
)
def test_an_answer_that_was_cut_off_has_a_value_only_if_it_stated_one(answer, shown):
    value = value_of(answer, cut_off=True)
    assert (value and value.text) == shown


def test_what_was_compared_is_kept_as_it_was_written():
    value = value_of(r"So we get $\boxed{\frac{1}{2}}$.")
    assert (value.text, value.how) == (r"\frac{1}{2}", "boxed")


def test_tool_calls_are_the_answer_of_their_turn():
    calls = ['{"name": "f", "arguments": {"a": 1, "b": 2}}', '{"arguments": {"b": 2, "a": 1}, "name": "f"}']
    splits = [parse(f"<think>Hm.</think><tool_call>{call}</tool_call>", "qwen3") for call in calls]
    assert grouped(value_of(answer_of(split)) for split in splits)[1] == [0, 0]


def test_endless_formulas_compare_as_text_on_any_thread_and_later_ones_are_still_judged(monkeypatch):
    monkeypatch.setattr(formulas, "FORMULA_SECONDS", 0.5)
    monkeypatch.setattr(formulas, "COMPARING_SECONDS", 0.5)
    formulas._judge.stop()
    endless = [rf"9^{{9^{{9^{{9^{n}}}}}}}" for n in range(2, 60)]
    with ThreadPoolExecutor(1) as thread:
        _, places = thread.submit(grouped, map(value_of, boxed([*endless, endless[0]]))).result()
    assert places == [*range(len(endless)), 0]
    monkeypatch.undo()
    assert grouped(map(value_of, boxed(["7 + x", "x + 7"])))[1] == [0, 0]


@pytest.mark.parametrize("formula", ["1/0", "9" * 3000, "exit(1)", "__import__('os')", r"\frac{1}{", "1 +", "2 + 1 &"])
def test_what_is_no_sound_formula_equals_no_number(formula):
    assert grouped(map(value_of, ["1", "2", "3", *boxed([formula])]))[1][-1] in (None, 3)


def test_numbers_words_and_equal_texts_need_no_other_process(monkeypatch):
    monkeypatch.setattr(formulas, "_judge", None)
    assert grouped(map(value_of, ["3", "three", "4", "Paris"]))[1] == [0, 0, 1, 2]
    assert grouped(map(value_of, ["x + 1", "x+1"]))[1] == [0, 0]


PIECES = [*"019 .,-/^{}()[]$*=\n:²½٣三万eEx", r"\boxed{", r"\frac", r"\sqrt", "**", "answer is ", "one", "```", "ſix"]


@given(st.lists(st.sampled_from(PIECES) | st.characters()).map("".join), st.booleans())
def test_any_text_gives_a_value_that_equals_itself_or_none(text, cut_off):
    value = value_of(text, cut_off)
    assert value is None or (value.text and value.equals(value))
