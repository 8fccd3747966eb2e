"""The real parsers of vLLM, SGLang and transformers, each run in a worker process."""

from playground.engines.environments import engine_hint, engine_parser_names
from playground.engines.parser import reload_engines

__all__ = ["engine_hint", "engine_parser_names", "reload_engines"]
