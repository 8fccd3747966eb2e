"""Ollama's own server. It is configured by a model's Modelfile, so one server serves every case."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.app import free_port
from tests.support.servers.model import END, MODEL, model_folder
from tests.support.servers.process import program, running, wait_for

# Constructed, in the shape of Qwen3's. Ollama infers its parsers from what surrounds `.Thinking` and `.ToolCalls`.
TEMPLATE = """{{- if .Tools }}<|im_start|>system
{{ range .Tools }}{{ .Function }}
{{ end }}Call one inside <tool_call></tool_call>.<|im_end|>
{{ end }}
{{- range $i, $_ := .Messages }}
{{- $last := eq (len (slice $.Messages $i)) 1 }}
{{- if eq .Role "assistant" }}<|im_start|>assistant
{{ if .Thinking }}<think>{{ .Thinking }}</think>

{{ end }}{{ .Content }}
{{- if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>
{{- end }}{{ if not $last }}<|im_end|>
{{ end }}
{{- else if eq .Role "tool" }}<|im_start|>user
<tool_response>{{ .Content }}</tool_response><|im_end|>
{{ else }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}
{{- if and $last (ne .Role "assistant") }}<|im_start|>assistant
{{ if and $.IsThinkSet (not $.Think) }}<think></think>

{{ end }}{{ end }}
{{- end }}"""


class Ollama:
    def __init__(self, home):
        port = free_port()
        self.url, self._home = f"http://127.0.0.1:{port}", Path(home)
        self.environment = {"HOME": home, "OLLAMA_HOST": self.url, "OLLAMA_MODELS": home, "OLLAMA_NO_CLOUD": "1"}

    def create(self, name, *lines, template=TEMPLATE, weights=None):
        """A model whose Modelfile also has these lines. Gives its name."""
        weights = weights or model_folder() / "model.gguf"
        usual = [f"FROM {weights}", f'TEMPLATE """{template}"""', "PARAMETER num_thread 1"]
        (self._home / "Modelfile").write_text("\n".join([*usual, f"PARAMETER stop {END}", *lines]))
        command = [program("ollama"), "create", name]
        subprocess.run(command, cwd=self._home, env=self.environment, check=True, capture_output=True)
        return name


@contextmanager
def ollama():
    """It has the sound model `MODEL`."""
    with tempfile.TemporaryDirectory() as home:
        server = Ollama(home)
        with running([program("ollama"), "serve"], server.environment) as process:
            wait_for(f"{server.url}/api/version", process)
            server.create(MODEL)
            yield server
