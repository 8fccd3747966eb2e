"""Jobs on the user's vLLM, SGLang, llama.cpp or Ollama server. Nothing here imports torch."""
