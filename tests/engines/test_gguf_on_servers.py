"""Our reading of a GGUF file, beside the real llama-server's and Ollama's."""

import httpx
import pytest

from playground.hub import load_vocabulary
from playground.models.profile import load_profile
from tests.support.llama_server import OUTPUT, llama_server, model_file
from tests.support.servers.model import model_folder
from tests.support.servers.ollama import ollama

pytestmark = pytest.mark.engines


def test_ids_and_prompts_are_llama_servers(empty_cache):
    profile = load_profile(str(model_file(endless=False)))
    messages = [{"role": "user", "content": "He'll pay $12,345.60\r\n\tfor  思考 🦩."}]
    text = profile.render(messages) + OUTPUT
    with llama_server() as server, httpx.Client(base_url=server.url, trust_env=False) as client:
        prompt = client.post("/apply-template", json={"messages": messages}).json()["prompt"]
        ids = client.post("/tokenize", json={"content": text, "add_special": True}).json()["tokens"]
    assert profile.render(messages) == prompt
    assert [token.id for token in profile.vocabulary.encode(text)] == ids


def test_a_model_that_ollama_made_is_found_with_its_modelfile(empty_cache, monkeypatch):
    with ollama() as server:
        monkeypatch.setenv("OLLAMA_MODELS", server.environment["OLLAMA_MODELS"])
        profile = load_profile(server.create("team/own:1b", "PARAMETER temperature 0.25", "SYSTEM Be brief."))
        assert profile.sampling_defaults == {"do_sample": True, "temperature": 0.25}
        assert "Be brief." in profile.render([{"role": "user", "content": "Hi"}])
    assert profile.vocabulary.added_tokens == load_vocabulary(model_folder() / "model.gguf").added_tokens
