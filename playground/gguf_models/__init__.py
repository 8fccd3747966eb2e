"""A GGUF file, or Ollama's name for one, unpacked into an ordinary model folder in the cache.

The small files come from its header, in about a second. The weights follow only when the model is loaded.
"""
