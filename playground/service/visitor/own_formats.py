"""The formats that a visitor writes or opens, and their editor. They belong to the view, and to no trace."""

from collections.abc import Iterable
from itertools import count

from playground import limits
from playground.errors import InputError
from playground.parsing.custom import find_format, format_from_json, format_to_json
from playground.parsing.format import Format
from playground.parsing.registry import normalise
from playground.trace import Trace
from playground.view.patches import Json
from playground.view.screen import Screen
from playground.view.state import View, default_parsers

_DRAFT = Format(name="my_format", openers=("<think>",), closers=("</think>",))


class OwnFormats:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._editing: str | None = None
        self._edition = 0  # counts the times the editor's text was replaced by us, not by typing

    def edit(self, name: str | None) -> None:
        """Put a custom format in the editor, or with None, close it."""
        format = name and self._screen.view.definition(name)
        self._editing = name if isinstance(format, Format) else None
        self._edition += 1
        self._tell()

    def add(self, format: Format | None = None) -> None:
        """Adds a format, or a new draft, and opens it in the editor. It is renamed if its name is taken."""
        view = self._screen.view
        if format is None or view.definition(format.name) != format:
            format = _with_free_name(format or _DRAFT, [*view.formats, *view.carriers])
        self._keep(format)
        self.edit(format.name)

    def delete(self) -> None:
        view = self._screen.view
        formats = {name: each for name, each in view.formats.items() if name != self._editing}
        parsers = [name for name in view.parsers if name != self._editing]
        self._screen.change(formats=formats, parsers=parsers or default_parsers(view.trace))
        self.edit(next(reversed(formats), None))

    def typed(self, text: str, edition: int) -> Json | None:
        """Applies the editor's text, and returns {"fault": a message or None}. Returns None if `edition` is stale.

        If the text has a new name, the old format stays too, unless it was only a draft or a copy of another.
        """
        view = self._screen.view
        if edition != self._edition or self._editing is None:
            return None
        try:
            format = format_from_json(text)
            old = view.formats.get(self._editing)
            for name in {*view.formats, *view.carriers} - {self._editing}:
                if normalise(name) == normalise(format.name) and view.definition(name) != format:
                    raise InputError(f"name: another format is called {name}. Choose a different name.")
            others = (each for each in [_DRAFT, *view.formats.values()] if each is not old)
            is_spare = old and any(old == each.model_copy(update={"name": old.name}) for each in others)
            self._keep(format, instead_of=self._editing if is_spare else None)
        except InputError as error:
            return {"fault": str(error)}
        self._editing = format.name
        self._tell()
        return {"fault": None}

    def make_way_for(self, trace: Trace) -> str | None:
        """Renames any of the visitor's formats that clashes with a different one in `trace`'s set.

        Returns a notice about the renaming, or None.
        """
        view = self._screen.view
        notices = []
        carriers = {} if trace.trace_set is view.trace.trace_set else View(trace).carriers
        taken = {normalise(name): carrier for name, carrier in carriers.items()}
        for name, own in view.formats.items():
            if normalise(name) in taken and find_format(name, taken[normalise(name)]) != own:
                moved = _with_free_name(own, [*self._screen.view.formats, *view.carriers, *taken])
                self._keep(moved, instead_of=name, as_lane=name in view.parsers)
                notices.append(f"This trace carries a different {name}, so yours is now {moved.name}.")
                if name == self._editing:
                    self.edit(moved.name)
        return " ".join(notices) or None

    def follow_trace(self) -> None:
        """Refreshes the editor after the trace changed.

        If the format being edited came with the old trace, the new trace may lack it or define it differently.
        """
        if self._editing not in self._screen.view.formats:
            self.edit(self._editing)

    def _keep(self, format: Format, instead_of: str | None = None, as_lane: bool = True) -> None:
        view = self._screen.view
        formats = {name: each for name, each in view.formats.items() if name != instead_of} | {format.name: format}
        if len(formats) > limits.OWN_FORMATS:
            raise InputError(f"The page keeps at most {limits.OWN_FORMATS} formats of your own. Delete one first.")
        parsers = [format.name if name == instead_of else name for name in view.parsers]
        if as_lane:
            parsers.append(format.name)
        self._screen.change(formats=formats, parsers=list(dict.fromkeys(parsers))[: limits.LANES])

    def _tell(self) -> None:
        format = self._editing and self._screen.view.definition(self._editing)
        editor = {"name": format.name, "file": format_to_json(format)} if isinstance(format, Format) else None
        self._screen.tell(editor=editor and editor | {"edition": self._edition})


def _with_free_name(format: Format, taken: Iterable[str]) -> Format:
    used = set(map(normalise, taken))
    names = (f"{format.name[:60]}_{number}" if number > 1 else format.name for number in count(1))
    return format.model_copy(update={"name": next(name for name in names if normalise(name) not in used)})
