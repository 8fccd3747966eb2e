"""The prompt that a server renders for a request, from the engines that send none with their reply."""

from playground.sources.protocols.update import Fields, at
from playground.sources.server.connection import Connection, Waiting
from playground.sources.server.whole_request import WholeRequest


def ids_in(reply: Fields) -> list[int] | None:
    ids = reply.get("tokens")
    return ids if isinstance(ids, list) and all(type(token_id) is int for token_id in ids) else None


def llama_prompt(connection: Connection, body: Fields) -> Waiting[tuple[str | None, list[int] | None]]:
    root = connection.endpoint.root_path
    prompt = body.get("prompt")
    if prompt is None:
        prompt = (yield from connection.look_up(f"{root}/apply-template", body)).get("prompt")
    if not isinstance(prompt, str):
        return None, None
    asked = {"model": body["model"], "content": prompt, "add_special": True}
    return prompt, ids_in((yield from connection.look_up(f"{root}/tokenize", asked)))


def ollama_prompt(connection: Connection, request: WholeRequest) -> Waiting[str | None]:
    """A release that does not know the field generates, so it is allowed one token."""
    body = request.set("max_tokens", 1).updated(stream=False, stream_options=None, _debug_render_only=True).body
    reply = yield from connection.look_up(connection.endpoint.path_for(request.protocol), body)
    prompt = at(reply, "_debug_info", "rendered_template")
    return prompt if isinstance(prompt, str) else None
