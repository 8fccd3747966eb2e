"""Jobs on the user's vLLM, SGLang or llama.cpp server. Nothing here imports torch."""
