"""The shipped examples by title, so that no test leans on which of them opens the page."""

from playground import read_trace
from playground.view.examples import example_groups

EXAMPLES = {title: path for group in example_groups().values() for title, path in group.items()}
SHORT = "Water lilies"  # recorded, with probabilities and a note


def short_example():
    return read_trace(EXAMPLES[SHORT])
