"""Real servers on loopback, each serving the constructed model of `model.py`.

    with llama_cpp("--reasoning-format", "none") as url: ...
    with ollama() as server: server.url, server.create("short", "PARAMETER num_predict 4")
    with vllm() as front_end, front_end.serve(*SOUND_VLLM) as url: ...

`tests/engines/conftest.py` has a sound one of each for the whole run, and one Ollama and one vLLM to start more from.
"""
