"""The page: a tab for each source of traces, above the one viewer."""

import gradio as gr

from playground import limits
from playground.service.backend import Backend
from playground.service.forms import Form
from playground.service.visitor.activity import replay
from playground.ui.check_panel import check_panel
from playground.ui.examples_panel import examples_panel
from playground.ui.generate_panel import generate_panel
from playground.ui.guards import Page
from playground.ui.paste_panel import paste_panel
from playground.ui.routes import add_routes
from playground.ui.server_panel import server_panel
from playground.ui.viewer import Viewer
from playground.view.assets import read_asset

TITLE = "Reasoning Playground"
_PURPOSE = "Read what a model thought before it answered, and see where it made up its mind."
_MASTHEAD = f"<h1>{TITLE}</h1><p>{_PURPOSE}</p>"


def build_page(backend: Backend) -> gr.Blocks:
    options = backend.options
    upload_expiry = (limits.SESSION_IDLE_SECONDS // 6, limits.SESSION_IDLE_SECONDS)
    page = Page(
        backend.policy.most_values, title=TITLE, analytics_enabled=False, fill_width=True, delete_cache=upload_expiry
    )
    with page:
        scripts = "".join(map(read_asset, ("drop.js", "stray-timer.js", "typed-model.js")))
        gr.HTML(_MASTHEAD, elem_id="masthead", js_on_load=scripts, apply_default_css=False)
        viewer = Viewer(backend)
        with gr.Tabs(elem_id="sources"):
            with gr.Tab("Generate"):
                generate_panel(page, backend, viewer)
            with gr.Tab("Paste or open", id="paste"):
                paste_panel(page, backend, viewer)
            with gr.Tab("Examples"):
                examples_panel(viewer)
            if options.server_url or not options.public:
                with gr.Tab("Server"):
                    server_panel(page, backend, viewer)
            with gr.Tab("Check a model"):
                check_panel(backend, viewer)
        viewer.component.render()
        viewer.stream_on(
            [viewer.component.play], "replay", lambda visitor, _, activity: replay(visitor.screen.trace, activity), Form
        )
        add_routes(backend)
    # Runs wait in our own queue, which can report their position. Gradio's queue only limits other events.
    page.queue(max_size=4 * limits.QUEUE_LENGTH, default_concurrency_limit=None, api_open=False)
    # Gradio polls its queue a thousand times a second, and on a CPU each poll interrupts a thread of the model.
    page._queue.sleep_when_free = 0.025
    page._queue.progress_update_sleep_when_free = 0.25
    return page
