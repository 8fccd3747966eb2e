"""All that is known of a model before its weights download: tokenizer, template, parser and defaults.

transformers is imported late, since it loads torch, which a job on a server does without.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from playground.errors import InputError
from playground.gguf_models.folder import gguf_model
from playground.gguf_models.source import find_source
from playground.hub import (
    architectures_of,
    files_source,
    first_line,
    last_edit,
    load_tokenizer,
    model_json,
    model_name,
    model_vocabulary,
)
from playground.models.catalogue import catalogue_entry
from playground.parsing.format import Switch
from playground.parsing.infer import infer_parser
from playground.parsing.registry import builtin_format, builtin_formats
from playground.sampling import SAMPLING
from playground.vocabulary import Vocabulary

_SAMPLING_KEYS = ("do_sample", *SAMPLING)
_PROBE = [{"role": "user", "content": "Hello"}]


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    tokenizer: Any  # a fast tokenizer of transformers
    vocabulary: Vocabulary
    config: Any  # None where there is none that transformers can read; `load_config` says why
    template: str | None
    sampling_defaults: dict[str, Any]  # those that generation_config.json sets, under its names
    parser: str

    @cached_property
    def eos_ids(self) -> tuple[int, ...]:
        ids = map(self.vocabulary.tokenizer.token_to_id, self.vocabulary.end_of_turn)
        return tuple(token_id for token_id in ids if token_id is not None)

    @property
    def context_length(self) -> int | None:
        if self.config is None:
            return None
        text = self.config.get_text_config(decoder=True)
        length = getattr(text, "max_position_embeddings", None)
        rope = getattr(text, "rope_parameters", None) or {}
        # YaRN is switched on by adding a factor to the config, with the old length left as it was.
        stretched = int((rope.get("factor") or 0) * (rope.get("original_max_position_embeddings") or 0))
        return max(length, stretched) if length and rope.get("rope_type") == "yarn" else length

    @cached_property
    def switch(self) -> Switch | None:
        """Found by rendering, since a template may name a keyword and yet ignore it."""
        formats = [builtin_format(self.parser), *builtin_formats()]
        for switch in dict.fromkeys(format.switch for format in formats if format.switch):
            for keyword in switch.keywords:
                with suppress(ValueError):
                    on, off = (self._render(_PROBE, {keyword: value}) for value in (switch.on, switch.off))
                    if on != off:
                        default = self._render(_PROBE, {}) != off
                        return switch.model_copy(update={"keywords": (keyword,), "default": default})
        return None

    def render(
        self,
        messages: Sequence[Mapping[str, Any]],
        thinking: bool | None = None,
        tools: list[dict[str, Any]] | None = None,
    ) -> str:
        """The prompt for the model's next turn. `thinking` does nothing where the template has no switch."""
        variables: dict[str, Any] = {"tools": tools or None}
        if thinking is not None and self.switch:
            variables[self.switch.keywords[0]] = self.switch.on if thinking else self.switch.off
        return self._render(messages, variables)

    def _render(self, messages: Sequence[Mapping[str, Any]], variables: dict[str, Any]) -> str:
        if self.template is None:
            if source := find_source(self.name):  # Ollama may have one of its own, in Go
                raise InputError(f"{self.name} has no Jinja chat template in its GGUF file. {source.how_to_serve}")
            raise InputError(f"{self.name} has no chat template. Choose its chat or instruct version.")
        try:
            return str(
                self.tokenizer.apply_chat_template(
                    list(messages), tokenize=False, add_generation_prompt=True, **variables
                )
            )
        except Exception as error:  # a template is a program, and may raise anything
            raise InputError(f"The chat template of {self.name} failed: {first_line(error)}.") from None


def load_profile(model: str, trust_remote_code: bool = False) -> Profile:
    """Cached. Downloads no weights."""
    name = model_name(model)
    return _profile_of(name, trust_remote_code, last_edit(name))


def load_config(model: str, trust_remote_code: bool = False) -> Any:
    from transformers import CONFIG_MAPPING, AutoConfig

    if gguf := gguf_model(model):
        gguf.require_loadable()
    written = model_json(model, "config.json")
    if not written:
        raise InputError(f"{model} has no config.json, so it is not a model that transformers can load.")
    kind = str(written.get("model_type"))
    if kind not in CONFIG_MAPPING:
        if "auto_map" not in written:
            raise InputError(f"This version of transformers does not know {kind!r:.60}, the model type of {model}.")
        if not trust_remote_code:
            raise InputError(f"{model} is built from code of its own, which needs --trust-remote-code.")
    try:
        config = AutoConfig.from_pretrained(files_source(model), trust_remote_code=trust_remote_code)
    except Exception as error:  # each architecture validates in its own way
        raise InputError(f"config.json of {model} cannot be used: {first_line(error)}.") from None
    vars(config).pop("transformers_weights", None)  # it can name a pickle, whatever use_safetensors says
    config._attn_implementation = None  # and this, a kernel on the Hub
    return config


def auto_class(config: Any) -> Any:
    """Some checkpoints with a vision tower have no class for text alone. They load whole, and are given only text."""
    from transformers import (
        MODEL_FOR_CAUSAL_LM_MAPPING,
        MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
        AutoModelForCausalLM,
        AutoModelForImageTextToText,
    )

    kind = type(config)
    needs_tower = kind not in MODEL_FOR_CAUSAL_LM_MAPPING and kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    return AutoModelForImageTextToText if needs_tower and not config.is_encoder_decoder else AutoModelForCausalLM


@lru_cache(maxsize=8)
def _profile_of(name: str, trust_remote_code: bool, _last_edit: int) -> Profile:
    architectures = architectures_of(name)
    tokenizer = load_tokenizer(name, trust_remote_code)
    vocabulary = model_vocabulary(name, tokenizer.backend_tokenizer, tokenizer.eos_token)
    config = template = None
    with suppress(ValueError):
        config = load_config(name, trust_remote_code)
    with suppress(ValueError):
        template = tokenizer.get_chat_template()
    generation = model_json(name, "generation_config.json")
    entry = catalogue_entry(name)
    return Profile(
        name=name,
        tokenizer=tokenizer,
        vocabulary=vocabulary,
        config=config,
        template=template,
        sampling_defaults={key: generation[key] for key in _SAMPLING_KEYS if generation.get(key) is not None},
        parser=entry.parser if entry else infer_parser(architectures, vocabulary.added_tokens, template or "", name),
    )
