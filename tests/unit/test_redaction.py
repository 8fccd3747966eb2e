"""A key that is planted in any kind of paste reaches no output, and a model's own words about keys stay."""

import gzip
import json
import random
import string
import warnings
from dataclasses import asdict

import pytest

from playground import diagnose, parse, read_trace, read_traces
from playground.analysis.summary import markdown_summary
from playground.sources.door import open_input
from playground.sources.redaction import HIDDEN, Redactor
from playground.trace import TraceBuilder
from playground.trace.file import dump_trace
from playground.view.export import export_html
from playground.view.state import View
from tests.support.cases import load_cases
from tests.support.responses import chat, chunk, jsonl, sse

RAW = "<think>\nHm.\n</think>\n\nFour."
SETUPS = [
    'client = OpenAI(base_url="http://localhost:8000/v1", api_key="KEY!")',
    "client = OpenAI(\n    api_key = 'KEY!',\n)",
    'client = OpenAI(api_key=os.getenv("OPENAI_API_KEY", "KEY!"))',
    'os.environ["OPENAI_API_KEY"] = "KEY!"',
    "os.environ['HF_TOKEN']='KEY!'",
    'os.environ.setdefault("DEEPSEEK_API_KEY", "KEY!")',
    'openai.api_key = "KEY!"',
    'API_KEY: str = "KEY!"',
    'llm = ChatOpenAI(openai_api_key=SecretStr("KEY!"))',
    'headers = {"Authorization": "Bearer KEY!"}',
    "Headers([(b'authorization', b'Bearer KEY!')])",
    "requests.post(url, auth=('me', 'KEY!'))",
    'const client = new OpenAI({ apiKey: "KEY!" });',
    "const client = new Anthropic({\n  apiKey: `KEY!`,\n});",
    'OpenAIOkHttpClient.builder().apiKey("KEY!").build();',
    'client := openai.NewClient(option.WithAPIKey("KEY!"))',
    "vllm serve Qwen/Qwen3-8B --api-key KEY! --reasoning-parser qwen3",
    "$ llama-server -m model.gguf \\\n  --api-key=KEY!",
    'args: ["--api-key", "KEY!"]',
    "INFO 01-02 10:00:00 non-default args: {'api_key': ['KEY!'], 'port': 8000}",
    "docker run -e HF_TOKEN=KEY! vllm/vllm-openai",
    "export OPENAI_API_KEY=KEY!",
    '$env:OPENAI_API_KEY = "KEY!"',
    'setx OPENAI_API_KEY "KEY!"',
    "model_list:\n  - api_key: KEY!\n    model: qwen3",
    "env:\n  - name: VLLM_API_KEY\n    value: KEY!",
    '{"provider": "openai", "apiKey": "KEY!"}',
    "POST /v1/chat/completions HTTP/1.1\nHost: localhost\nAuthorization: Bearer KEY!\n",
    "POST /v1/messages HTTP/1.1\nx-api-key: KEY!\n",
    "http :8000/v1/chat/completions 'Authorization:Bearer KEY!'",
    "curl -u me:KEY! localhost:8000/v1/models",
    'url = "https://me:KEY!@localhost/v1"',
    'url = "https://localhost/v1/models?alt=sse&api_key=KEY!"',
    "My API key is KEY! and I get this:",
]
ENDINGS = [
    RAW,
    "Hm.\n</think>\n\nFour.",
    "Four.",
    'Traceback (most recent call last):\n  File "a.py", line 3\nopenai.AuthenticationError: Error code: 401 - no KEY!',
    json.dumps({"error": {"message": "Incorrect API key provided: KEY!."}}),
    json.dumps(chat({"content": RAW})),
    sse(chunk({"content": "a"}), {"error": {"message": "The key KEY! has expired."}}),
    jsonl(chat({"content": RAW}), '{"choices": [{"index": "KEY!', chat({"content": RAW})),
]
FRAMES = ["{}\n{}", "{}\n\nOutput:\n{}", "I ran:\n```\n{}\n```\nand got:\n```\n{}\n```", "\ufeff{}\r\n{}\r\n"]


def random_key(chance):
    def run(signs, length):
        return "".join(chance.choices(signs, k=length))

    mixed = string.ascii_letters + string.digits
    return chance.choice(
        [
            f"sk-{run(mixed, 48)}",
            f"sk-proj-{run(mixed, 20)}_{run(mixed, 20)}-{run(mixed, 9)}",
            f"hf_{run(string.ascii_letters, 34)}",
            f"AIza{run(mixed, 35)}",
            f"f{run('0123456789abcdef', 31)}",
            f"{run(mixed, 30)}+/{run(mixed, 9)}=",
            f"token-{run(string.ascii_lowercase, 4)}{run(string.digits, 3)}",
        ]
    )


def outputs_of(source, with_html):
    """A refusal; or the saved traces, splits, findings, warnings, shared files and a table's lines."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            traces = [read_trace(source), *read_traces(source)]
        except ValueError as refusal:
            return str(refusal)
    made = [[dump_trace(trace), asdict(parse(trace)), [*map(asdict, diagnose(trace))]] for trace in traces]
    made.append(markdown_summary(traces[0], [], include_prompt=True))
    if with_html:
        made.append(export_html(View(traces[0], [traces[0].parser]), include_prompt=True))
    rows = open_input(source).rows
    return repr([made, [str(each.message) for each in said], rows and list(rows.lines)])


@pytest.mark.parametrize("setup", SETUPS)
def test_a_planted_key_reaches_no_output(setup, tmp_path):
    chance = random.Random(setup)
    exported = chance.choice(ENDINGS[:4])  # a page is slow to make
    for ending in ENDINGS:
        key = random_key(chance)
        if "://me:" in setup:
            key = key.replace("/", "")
        paste = chance.choice(FRAMES).format(setup, ending).replace("KEY!", key)
        (tmp_path / "paste.gz").write_bytes(gzip.compress(paste.encode("utf-16")))
        for source in (paste, tmp_path / "paste.gz"):
            assert key[-7:] not in outputs_of(source, with_html=source is paste and ending is exported), paste


@pytest.mark.parametrize(
    "setup",
    [
        'api_key = os.getenv("K") or "KEY!"',
        'new OpenAI({ apiKey: process.env.OPENAI ?? "KEY!" })',
        'client = ChatCompletionsClient(url, AzureKeyCredential("KEY!"))',
        'req.Header.Set("Authorization", "Bearer " + "KEY!")',
        "vllm serve m --api-key first KEY!",
        'api_keys: ["KEY!"]',
        "OPENAI_API_KEY_2=KEY!",
        "api_key = “KEY!”",
        "**api_key**: `KEY!`",
        "<apiKey>KEY!</apiKey>",
        'wandb.login(key="KEY!")',
        "My key is KEY! and it fails:",
    ],
)
def test_a_key_with_no_known_prefix_goes_whatever_stands_between_it_and_its_name(setup):
    key = "Zq8vLm2Rt9XwB4nK7pYc3HdF"
    for ending in ENDINGS[:4]:
        assert key[-7:] not in outputs_of(f"{setup}\n{ending}".replace("KEY!", key), with_html=False)


def test_an_issued_key_is_removed_wherever_it_stands():
    key = "sk-proj-Zq81hTbW0xKe7LmPa4Vd"
    asked = {"model": "m", "messages": [{"role": "tool", "content": f"A=1\n{key}"}]}
    row = {"question": f"Why does {key} fail?", "generations": [RAW]}
    for source in (f"{RAW}\nMy key was {key}", {"request": asked, "response": chat({"content": RAW})}, [row]):
        assert key not in "".join(map(dump_trace, read_traces(source)))
    assert key not in dump_trace(read_trace(RAW, prompt=f"<|im_start|>user\n{key}<|im_end|>"))


def test_the_note_says_that_a_key_was_removed():
    trace = read_trace(f'OpenAI(api_key="hunter2")\n{RAW}')
    assert (trace.text, trace.note) == (f'OpenAI(api_key="{HIDDEN}")\n{RAW}', "Plain text, a key removed")


HEALTHY = [
    'client = OpenAI(api_key="your-api-key")',
    'client = OpenAI(api_key="sk-...")',
    'client = OpenAI(api_key="EMPTY")',
    'client = OpenAI(api_key=os.environ["OPENAI_API_KEY"])',
    "client = Client(api_key=api_key, token=settings.token)",
    "const client = new OpenAI({ apiKey: process.env.OPENAI_API_KEY });",
    "def connect(api_key: str, password: Optional[str] = None): ...",
    'curl -H "Authorization: Bearer $TOKEN" -H "x-api-key: <KEY>" localhost',
    'password = "P@ssw0rd123"\nsecret = "hello world"',
    'key = "5d41402abc4b2a76b9719d911017c592"\ncache[key] = token',
    'The key is 5d41402abc4b2a76b9719d911017c592, so cache_key="5d41402abc4b2a76b9719d911017c592".',
    "The secret: patience. The bearer of the ring. The API key is required.",
    "Use sk-learn-compatible-estimators, hf_hub_download_url and task-oriented-dialogue-2024.",
    "python -u train_model.py --max-token 1024",
    "vllm serve --api-key $KEY /models/snapshots/9c925d64d72725edaf899c6cb9c377fd0709d9c5",
    'for name in ["api_key", "base_url"]: print(name)',
]
MADE_UP = [
    'api_key="sk-1234567890abcdef"',
    "vllm serve m --api-key token-abc123",
    "postgres://admin:hunter2@db/shop",
    "postgres://admin:password123@db/shop",
    'headers = {"Authorization": "Bearer mytoken123"}',
    'api_key = "mySecretKey123"',
]


@pytest.mark.parametrize("words", HEALTHY + MADE_UP)
def test_a_model_s_words_about_keys_stay(words):
    output = f"<think>\n{words}\n</think>\n\n{words}"
    texts = [output, f"Here it is:\n```\n{words}\n```", *([words, f"{words}</think>A."] if words in HEALTHY else [])]
    for text in texts:
        row = json.dumps({"question": words, "generations": [RAW, text]})
        for paste in (text, json.dumps(chat({"content": text})), repr(chat({"content": text})), row):
            assert open_input(paste).text == paste


@pytest.mark.parametrize(
    "output",
    [
        "Connect to postgres://postgres:postgres@localhost/shop.\n</think>\nDone.",
        "She was the flag bearer 1990s crowds knew.\n</think>\nDone.",
        'It raises KeyError: user. Then password = "hunter2" is set.\n</think>\nDone.',
        '<think>\nTry curl -H "Authorization: Bearer mytoken123" localhost\n</think>\nDone.',
    ],
)
def test_raw_output_that_only_resembles_a_setup_stays(output):
    assert read_trace(output).text == output


def test_token_ids_logprobs_and_arguments_stay():
    scores = [{"token": token, "logprob": 0} for token in ("token_id:151667", "internationalization", "api_key")]
    call = {"function": {"name": "log_in", "arguments": {"api_key": "k-991", "password": "Tr0ub4dor"}}}
    extra = {"token_ids": [151667, 1234567890], "logprobs": {"content": scores}}
    paste = json.dumps(chat({"tool_calls": [call]}, choice=extra, prompt_cache_key="Zq81hTbW0xKe7LmPa4Vd"))
    assert open_input(paste).text == paste


def test_no_healthy_case_changes():
    for case in load_cases("pastes.jsonl"):
        if "Authorization" not in case["text"]:
            assert Redactor().text(case["text"]) == case["text"]


def test_a_saved_trace_opens_as_it_was_saved():
    trace = read_trace(RAW)
    TraceBuilder(trace).set_output(untokenised_text="sk-proj-Zq81hTbW0xKe7LmPa4Vd")
    assert read_trace(dump_trace(trace)) == trace
