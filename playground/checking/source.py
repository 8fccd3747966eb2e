"""What there is to check: a template alone, a model's small files, or a running server."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from playground import limits
from playground.errors import InputError
from playground.gguf_models.header import is_gguf
from playground.gguf_models.source import find_source
from playground.hub import architectures_of, is_hub_page, load_tokenizer, load_vocabulary, model_name, model_vocabulary
from playground.models.catalogue import catalogue_entry
from playground.parsing.custom import TEMPLATE_SUFFIXES
from playground.parsing.infer import infer_parser
from playground.parsing.registry import builtin_format
from playground.sources.door import Opened, open_input
from playground.templates.fit import Fit, fit_format
from playground.templates.of_model import template_of_model
from playground.templates.recognise import template_in
from playground.templates.sandbox import ChatTemplate, JinjaTemplate
from playground.templates.study import Study, study_of
from playground.vocabulary import Vocabulary

_OLLAMA_MAY_DIFFER = (
    "This is the template in its GGUF file. Ollama may use one of its own: "
    "to check that, name the server, as in `check http://localhost:11434 --model NAME`."
)


@dataclass(frozen=True)
class CheckedSource:
    name: str
    kind: Literal["template", "model", "server"]
    template: ChatTemplate | None
    guess: str  # the name of the built-in format that the architecture and template suggest
    vocabulary: Vocabulary | None = None
    caution: str = ""

    @cached_property
    def study(self) -> Study | None:
        return Study(self.template) if self.template else None

    @cached_property
    def fit(self) -> Fit:
        if self.study:
            return fit_format(self.study, self.guess)
        return Fit(builtin_format(self.guess), builtin_format(self.guess), None)

    def in_tokens_of(self, other: "CheckedSource") -> "CheckedSource":
        """For a template with no model, a copy with `other`'s vocabulary and special tokens. Otherwise `self`."""
        if self.kind != "template" or not isinstance(self.template, JinjaTemplate):
            return self
        template = self.template
        if isinstance(other.template, JinjaTemplate) and template.special_tokens == JinjaTemplate.special_tokens:
            template = replace(template, special_tokens=other.template.special_tokens)
        return replace(self, template=template, vocabulary=self.vocabulary or other.vocabulary)


def is_address(source: str) -> bool:
    """Whether `source` is a server's address.

    Without a scheme, it must be `localhost` or an IP address with a port, since a name like `qwen3:4` may be an Ollama
    model.
    """
    source = source.strip()
    if is_hub_page(source) or os.path.exists(source):
        return False
    host, _, port = source.partition("/")[0].rpartition(":")
    is_host = host == "localhost" or host.replace(".", "").isdigit()
    return source.startswith(("http://", "https://")) or (is_host and port.isdigit())


def open_named(source: str, trust_remote_code: bool = False) -> CheckedSource:
    """Opens `source` as a template file if it is one, or else as a model."""
    path = _template_file(source)
    return open_template(open_input(path), str(path)) if path else open_model(source, trust_remote_code)


def template_for_training(source: str) -> JinjaTemplate:
    """The Jinja template of a file or a model. One that fails on a plain question is refused now, not in every row."""
    if is_address(source):
        raise InputError(
            "A trainer renders with a model's own files, so --template takes a file or a model, not a URL."
        )
    path = _template_file(source)
    template = open_template(open_input(path), path.name).template if path else template_of_model(model_name(source))
    if not isinstance(template, JinjaTemplate):
        raise InputError(f"{source} has no chat template.")
    study = study_of(template)
    if not study.takes_a_question:
        cause = study.render(study.plain.question()) or "it writes nothing"
        raise InputError(f"The template fails on a plain question: {cause}.")
    return template


def _template_file(source: str) -> Path | None:
    path = Path(os.path.expanduser(source.strip()))
    if os.path.exists(path):  # exists, not is_file, so that a pipe works too
        return None if path.is_dir() or is_gguf(path) else path
    return path if path.suffix.lower() in TEMPLATE_SUFFIXES else None


def open_template(opened: Opened, name: str) -> CheckedSource:
    template = template_in(opened.verbatim(limits.TEMPLATE_FILE_BYTES), name)
    if template is None:
        raise InputError(f"{opened.name} is not a GGUF file, and holds no chat template in Jinja.")
    return CheckedSource(name, "template", template, infer_parser(template=template.text, model=name))


def open_model(model: str, trust_remote_code: bool = False) -> CheckedSource:
    """Opens a model's template and tokenizer, without its weights.

    If the tokenizer cannot be read, the template is still checked, with a caution.
    """
    name = model_name(model)
    template = template_of_model(name)
    gguf = find_source(name)
    caution = _OLLAMA_MAY_DIFFER if gguf and gguf.manifest and template else ""
    try:
        vocabulary = _vocabulary(name, trust_remote_code)
        architectures = architectures_of(name)
    except InputError as error:
        if template is None:
            raise
        guess = infer_parser(template=template.text, model=name)
        return CheckedSource(name, "model", template, guess, caution=f"No token IDs are given. {error}")
    entry = catalogue_entry(name)
    text = template.text if template else ""
    guess = entry.parser if entry else infer_parser(architectures, vocabulary.added_tokens, text, name)
    return CheckedSource(name, "model", template, guess, vocabulary, caution)


def _vocabulary(model: str, trust_remote_code: bool) -> Vocabulary:
    if not trust_remote_code:
        return load_vocabulary(model)
    tokenizer = load_tokenizer(model, trust_remote_code)
    return model_vocabulary(model, tokenizer.backend_tokenizer, tokenizer.eos_token)
