"""The error for bad input, which the page and the terminal show to the user."""


class InputError(ValueError):
    """Something that the user gave or asked for cannot be used. The message names the cause, in a sentence.

    Catch this and never `ValueError`, which our own bugs raise too. Where a library raises `ValueError` for bad
    input, catch that around the one call, and raise this in its place.
    """
