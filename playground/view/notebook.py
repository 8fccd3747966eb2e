"""Shows a trace in a notebook: the exported page in an iframe, which isolates its shortcuts and styles."""

import html

from playground.trace import Trace
from playground.view.export import export_html
from playground.view.state import View

_HEIGHT = 720  # pixels, at first. The user can drag the frame's corner to resize it.
_MOST_TRACES = 64  # for a larger set, such as a log, only the one trace is embedded, to keep the notebook small


def notebook_html(trace: Trace) -> str:
    """HTML for an iframe with the viewer. An untrusted notebook strips the iframe and shows its fallback text."""
    page = export_html(View(trace), include_prompt=True, whole_set=len(trace.family) <= _MOST_TRACES, inline=True)
    quoted = page.replace("&", "&amp;").replace("'", "&#39;")  # not html.escape: escaping " would double the size
    return (
        f'<div style="height: {_HEIGHT}px; min-height: 240px; resize: vertical; overflow: hidden; padding-bottom: 8px">'
        '<iframe title="Reasoning Playground" style="width: 100%; height: 100%; border: 0" allow="clipboard-write" '
        f"sandbox=\"allow-scripts allow-modals allow-downloads\" srcdoc='{quoted}'>"
        f"{html.escape(repr(trace))} Trust this notebook, or run the cell again, to see the viewer.</iframe></div>"
    )
