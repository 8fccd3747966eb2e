"""Constructed rollouts with gold answers."""

from tests.support.datasets import prose

ROLLOUTS_OF_A_QUESTION = 4


def rollout(number):
    """Question n has n % 5 right rollouts. The others are wrong and longer, and the last of those is cut off."""
    question, attempt = divmod(number, ROLLOUTS_OF_A_QUESTION)
    is_right = attempt < question % 5
    thought = prose((100 if is_right else 300) + 3 * (number % 100), number)
    value = question if is_right else -1
    output = f"<think>\n{thought}\n</think>\n\nIt is \\boxed{{{value}}}."
    if not is_right and attempt == ROLLOUTS_OF_A_QUESTION - 1:
        output = f"<think>\n{thought} So it is {question}"
    return {"problem": f"Question {question}?", "level": question % 5, "answer": str(question), "response": output}


ROLLOUTS = [rollout(number) for number in range(80)]  # 40 right, 24 wrong and 16 unanswered
