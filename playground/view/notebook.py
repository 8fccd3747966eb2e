"""A trace in a notebook: the exported file, in a frame of its own, so that no key or style reaches another."""

import html

from playground.trace import Trace

_HEIGHT = 720  # pixels. The viewer fits itself to its window, and the frame's corner drags.
_MOST_TRACES = 64  # a larger set, such as a log, would swell the notebook, so its trace shows alone


def notebook_html(trace: Trace) -> str:
    """A notebook that is not trusted drops the frame, and shows the words inside it."""
    # These load the Markdown renderer, which `import playground` should not wait for.
    from playground.view.export import export_html
    from playground.view.state import View

    page = export_html(View(trace), include_prompt=True, whole_set=len(trace.family) <= _MOST_TRACES, inline=True)
    quoted = page.replace("&", "&amp;").replace("'", "&#39;")  # escaping its double quotes would double its size
    return (
        f'<div style="height: {_HEIGHT}px; min-height: 240px; resize: vertical; overflow: hidden; padding-bottom: 8px">'
        '<iframe title="Reasoning Playground" style="width: 100%; height: 100%; border: 0" allow="clipboard-write" '
        f"sandbox=\"allow-scripts allow-modals allow-downloads\" srcdoc='{quoted}'>"
        f"{html.escape(repr(trace))} Trust this notebook, or run the cell again, to see the viewer.</iframe></div>"
    )
