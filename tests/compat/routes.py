"""The API routes of a running app, and what they give."""

from gradio_client import Client
from gradio_client.exceptions import AppError

from tests.compat.comparing import promised, shape
from tests.compat.library import OPENED, TEXT
from tests.support.app import running_app
from tests.support.mock_server import mock_server
from tests.support.tiny_models import QUESTION


def observe_routes(checkout, model):
    flags = ["--host", "127.0.0.1", "--public", "--model", model, "--precision", "fp32", "--concurrency", "1"]
    with mock_server(lambda _: (404, [])) as server:
        flags += ["--login", "user:word", "--server-url", server.url, "--server-key", "key"]
        with running_app(*flags, folder=checkout, env={"OMP_NUM_THREADS": "1"}) as app:
            client = Client(app.url, auth=("user", "word"), verbose=False)
            try:
                routes = client.view_api(print_info=False, return_format="dict")["named_endpoints"]
                parameters = {name: _parameters(route["parameters"]) for name, route in routes.items()}
                return {"parameters": parameters, "results": _results(client, model)}
            finally:
                client.close()


def _parameters(listed):
    return {
        "required": [each["parameter_name"] for each in listed if not each["parameter_has_default"]],
        "parameters": {
            each["parameter_name"]: {"position": position, "default": each["parameter_default"]}
            for position, each in enumerate(listed)
        },
    }


def _results(client, model):
    def call(route, *values, keep=promised, **named):
        try:
            return keep(client.predict(*values, **named, api_name=route))
        except AppError:
            return {"raises": "AppError"}

    return {
        "generate": call("/generate", message=QUESTION, temperature=0),
        "generate, by position": call("/generate", QUESTION, model, "Brief", False, 0, 3, 1, None),
        "generate, with every setting": call("/generate", QUESTION, settings=_SETTINGS, keep=shape),
        "parse": call("/parse", output=TEXT),
        "parse, by position": call("/parse", "a</think>b", "qwen3", OPENED, model, True),
        "diagnose": call("/diagnose", "<think>Two and two"),
        "diagnose, by position": call("/diagnose", "a</think></think>b", "qwen3", OPENED, model, True, "vllm"),
        "parse, refused": call("/parse", TEXT, parser="no_such_parser"),
    }


_SETTINGS = {
    "parser": "qwen3",
    "thinking": True,
    "temperature": 0,
    "top_p": 0.9,
    "top_k": 5,
    "min_p": 0.1,
    "repetition_penalty": 1,
    "presence_penalty": 0,
    "seed": 3,
    "max_new_tokens": 30,
    "thinking_budget": 3,
    "budget_message": "",
    "stop": ["never"],
    "stop_ids": [7],
    "stop_scope": "answer",
    "json_schema": '{"const": 4}',
    "enforce_from_start": False,
}
