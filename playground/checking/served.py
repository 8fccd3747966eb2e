"""The template that a running server uses: llama.cpp shows its Jinja, and Ollama is asked to render."""

from playground.checking.source import CheckedSource
from playground.errors import InputError
from playground.generation.served.by_text import TextProfile
from playground.generation.served.runtime import ServedRuntime
from playground.parsing.format import Switch
from playground.sources.server.connection import Refusal
from playground.templates.sandbox import Chat, ChatTemplate, TemplateRaised, TemplateWords


class RenderedByServer(ChatTemplate):
    """A chat template that the server renders for us because it is not Jinja, such as Ollama's Go templates."""

    def __init__(self, profile: TextProfile) -> None:
        self.name = profile.name
        self.how_to_replace = profile.engine.how_to_replace_template
        self._profile = profile

    def render(self, chat: Chat) -> str:
        switch = self.known_switch
        thinking = None
        if switch and switch.keywords[0] in chat.keywords:
            thinking = chat.keywords[switch.keywords[0]] == switch.on
        # Drop `reasoning_content`. The profile would rename it, and hide which field Ollama itself reads.
        messages = [
            {name: value for name, value in each.items() if name != "reasoning_content"} for each in chat.messages
        ]
        try:
            return self._profile.render(messages, thinking, [dict(tool) for tool in chat.tools or ()])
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
    """Opens a running server's chat template for checking. `model` defaults to the server's first."""
    profile = ServedRuntime(url, key, model).profile
    template = RenderedByServer(profile) if isinstance(profile, TextProfile) else profile.jinja
    if template is None:
        raise InputError(
            "Only llama.cpp and Ollama show the template that they serve. "
            f"Check the file that this server was given as --chat-template, or else its model, {profile.name}."
        )
    return CheckedSource(profile.name, "server", template, profile.parser, profile.vocabulary)
