"""llama.cpp's own server."""

from contextlib import contextmanager

from tests.support.app import free_port
from tests.support.servers.model import MODEL, model_folder
from tests.support.servers.process import program, running, wait_for


@contextmanager
def llama_cpp(*flags, port=None):
    """Gives its URL. With no flag, it is sound."""
    port = port or free_port()
    command = [program("llama-server"), "--model", model_folder() / "model.gguf", "--alias", MODEL]
    with running([*command, "--host", "127.0.0.1", "--port", port, "--parallel", 1, "--threads", 1, *flags]) as process:
        wait_for(f"http://127.0.0.1:{port}/health", process)
        yield f"http://127.0.0.1:{port}"
