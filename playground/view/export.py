"""One HTML file that holds a trace and the working viewer, and needs no server."""

from string import Template

from playground.analysis.quoting import without_folders
from playground.view.assets import read_asset, script_json, viewer_module
from playground.view.cells import details_of
from playground.view.screen import Screen
from playground.view.state import View


def export_html(view: View, *, include_prompt: bool, inline: bool = False) -> str:
    """Lanes are read with the prompt either way, so leaving it out moves no boundary. `inline` has no title."""
    trace, screen = view.trace, Screen()
    screen.show(trace, [*view.parsers], formats=view.formats, engine=view.engine)
    screen.read_engine_lanes()
    screen.tell(family=None, suggested=None, formats=None)
    update = screen.since(None, 0)
    (patch,) = update["patches"]
    patch["values"]["heading"]["model"] = trace.model and without_folders(trace.model)
    if not include_prompt:
        patch["splices"] = [splice for splice in patch["splices"] if splice[0] != "prompt"]
        patch["values"]["prompt"] = {"withheld": True}
    data = {"update": update, "details": [details_of(token) for token in trace.tokens or ()]}
    parts = {"data": script_json(data), "module": viewer_module("offline.js"), "kind": "framed" if inline else "file"}
    return Template(read_asset("export.html")).substitute(parts)
