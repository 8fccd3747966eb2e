"""Starting the web server."""

import os
from typing import Any

from playground import limits
from playground.errors import InputError
from playground.service.options import Options, on_zero_gpu

# Gradio keeps a copy of the page for each session, with its last inputs. We do not use them, and Gradio recreates a
# dropped one on demand, so few are kept.
_GRADIO_SESSIONS = 64
# Stops Gradio from summarising its last 10,000 events in pandas after each event, for a dashboard that is off.
NO_STATISTICS = {"GRADIO_ANALYTICS_MAX_EVENTS": "1", "GRADIO_ANALYTICS_CACHE_FREQUENCY": str(2**62)}


def launch(options: Options) -> None:
    gpu = _zero_gpu()  # first, since `spaces` must be imported before torch

    os.environ.update(NO_STATISTICS)

    import gradio as gr
    from starlette.middleware import Middleware

    from playground.service.backend import Backend
    from playground.ui.guards import RequestGuard
    from playground.ui.page import build_page
    from playground.view.assets import ASSETS, read_asset

    backend = Backend(options, gpu)
    if options.public:
        print(f"Public mode: visitors can use only {', '.join(options.models)}.")
    fonts: dict[str, Any] = {"font": ["Inter", "system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
    theme = gr.themes.Default(primary_hue="indigo", neutral_hue="zinc", spacing_size="sm", **fonts)
    try:
        build_page(backend).launch(
            server_name=options.host,
            server_port=options.port,
            share=options.share,
            auth=options.login,
            max_file_size=backend.policy.upload_bytes,
            app_kwargs={"middleware": [Middleware(RequestGuard, backend.policy.upload_bytes)]},
            max_threads=4 * limits.QUEUE_LENGTH + options.concurrency,
            state_session_capacity=_GRADIO_SESSIONS,
            theme=theme.set(button_primary_background_fill="*primary_600"),  # the default lacks contrast
            head=f"<style>{read_asset('page.css')}</style>",
            favicon_path=ASSETS / "icon.svg",
            footer_links=[],
            run_history=False,  # it would keep a server's key in the browser
            enable_monitoring=False,
            mcp_server=False,
            ssr_mode=False,
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {options.host}: {str(error).partition('. ')[0]}. Try --port.") from None


def _zero_gpu() -> Any:
    if not on_zero_gpu():
        return None
    import spaces

    return spaces.GPU
