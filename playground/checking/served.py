"""The template that a running server uses: llama.cpp shows its Jinja, and Ollama is asked to render."""

from playground.checking.source import CheckedSource
from playground.errors import InputError
from playground.generation.served.ollama import OllamaProfile
from playground.generation.served.runtime import ServedRuntime
from playground.parsing.format import Switch
from playground.sources.server.connection import Refusal
from playground.templates.sandbox import Chat, ChatTemplate, TemplateRaised, TemplateWords


class OllamaTemplate(ChatTemplate):
    """Whatever Ollama renders with: a Go template, or a renderer that is built in."""

    how_to_replace = "Mend the `TEMPLATE` of its Modelfile, or name a `RENDERER` there, and create the model again."

    def __init__(self, profile: OllamaProfile) -> None:
        self.name = profile.name
        self._profile = profile

    def render(self, chat: Chat) -> str:
        switch = self.known_switch
        thinking = None
        if switch and switch.keywords[0] in chat.keywords:
            thinking = chat.keywords[switch.keywords[0]] == switch.on
        try:
            return self._profile.render(chat.messages, thinking, [dict(tool) for tool in chat.tools or ()])
        except Refusal as refusal:
            raise TemplateRaised(str(refusal), on_purpose=True) from None

    def words(self) -> TemplateWords:
        return TemplateWords()

    @property
    def known_switch(self) -> Switch | None:
        return self._profile.switch

    @property
    def end_of_turn(self) -> tuple[str, ...]:
        return tuple(self._profile.vocabulary.end_of_turn)


def open_server(url: str, key: str | None, model: str | None) -> CheckedSource:
    """With no `model`, it is the first that the server offers."""
    profile = ServedRuntime(url, key, model).profile
    template = OllamaTemplate(profile) if isinstance(profile, OllamaProfile) else profile.jinja
    if template is None:
        raise InputError(
            "Only llama.cpp and Ollama show the template that they serve. "
            f"Check the file that this server was given as --chat-template, or else its model, {profile.name}."
        )
    return CheckedSource(profile.name, "server", template, profile.parser, profile.vocabulary)
