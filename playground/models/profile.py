"""All that is known of a model before its weights download: tokenizer, template, parser and defaults.

transformers is imported late, since it loads torch, which a job on a server does without.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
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
from playground.parsing.custom import format_data
from playground.parsing.format import Format, Switch
from playground.parsing.infer import infer_parser
from playground.parsing.registry import builtin_format, builtin_formats, is_builtin
from playground.sampling import SAMPLING
from playground.templates.fit import fit_format
from playground.templates.recognise import template_of_settings
from playground.templates.sandbox import Chat, JinjaTemplate, TemplateRaised, TemplateStopped
from playground.templates.study import Study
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
    parser: str  # the built-in format inferred for the model, or the catalogue's

    @cached_property
    def jinja(self) -> JinjaTemplate | None:
        """The model's chat template, or None if it has no Jinja template that we can run."""
        template = template_of_settings({"chat_template": self.tokenizer.chat_template}, self.name)
        tokens = tuple(each for each in self.tokenizer.special_tokens_map.items() if isinstance(each[1], str))
        return replace(template, special_tokens=tokens) if template else None

    @cached_property
    def study(self) -> Study | None:
        return Study(self.jinja) if self.jinja else None

    @cached_property
    def format(self) -> Format:
        """The format of the model's output: the built-in one, or one derived from its template if that does not fit."""
        if self.study and not catalogue_entry(self.name):
            with suppress(TemplateStopped):  # rendering a prompt will report the error
                return fit_format(self.study, self.parser).format
        return builtin_format(self.parser)

    def formats_beside(self, own: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """The formats to store in a trace: `own`, plus the model's derived format, so that the trace opens without it.

        A format of the same name in `own` is kept instead, since the user may have edited it.
        """
        name = self.format.name
        is_known = is_builtin(name) or any(data.get("name") == name for data in own)
        return [*own] if is_known else [*own, format_data(self.format)]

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
        """The thinking switch, or None. It is found by rendering, since a template may name a keyword yet ignore it."""
        switches = [self.format.switch, self._studied_switch, *(format.switch for format in builtin_formats())]
        for switch in dict.fromkeys(filter(None, switches)):
            for keyword in switch.keywords:
                with suppress(ValueError):
                    on, off = (self._render(_PROBE, {keyword: value}) for value in (switch.on, switch.off))
                    if on != off:
                        default = self._render(_PROBE, {}) != off
                        return switch.model_copy(update={"keywords": (keyword,), "default": default})
        return None

    @property
    def _studied_switch(self) -> Switch | None:
        with suppress(TemplateStopped):
            return self.study.switch if self.study else None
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
        if self.jinja is None:
            if source := find_source(self.name):  # Ollama may have one of its own, in Go
                raise InputError(f"{self.name} has no Jinja chat template in its GGUF file. {source.how_to_serve}")
            raise InputError(f"{self.name} has no chat template. Choose its chat or instruct version.")
        if self._renders_by_itself:
            return self._render_by_its_own_code(messages, variables)
        keywords = {name: value for name, value in variables.items() if name != "tools"}
        try:
            return self.jinja.render(Chat(messages, variables.get("tools"), keywords))
        except TemplateRaised as error:
            raise InputError(f"The chat template of {self.name} failed: {error}.") from None

    @property
    def _renders_by_itself(self) -> bool:
        """Whether the tokenizer has its own `apply_chat_template`, from remote code that the user has trusted."""
        return not type(self.tokenizer).apply_chat_template.__module__.startswith("transformers.")

    def _render_by_its_own_code(self, messages: Sequence[Mapping[str, Any]], variables: dict[str, Any]) -> str:
        try:
            return str(
                self.tokenizer.apply_chat_template(
                    list(messages), tokenize=False, add_generation_prompt=True, **variables
                )
            )
        except Exception as error:  # it is a program, and may raise anything
            raise InputError(f"The chat template of {self.name} failed: {first_line(error)}.") from None


def load_profile(model: str, trust_remote_code: bool = False) -> Profile:
    """A model's profile, cached until its files change. Downloads no weights."""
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
    vars(config).pop("transformers_weights", None)  # This key can name a pickle to load, whatever use_safetensors says.
    config._attn_implementation = None  # The attention implementation can name a kernel to fetch from the Hub.
    return config


def auto_class(config: Any) -> Any:
    """The Auto class that loads this config. A vision model with no text-only class loads whole, and is given text."""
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
