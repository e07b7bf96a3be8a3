"""`gradebox eval` and the LLM judge against `transformers serve`. Run with `make test-trainers`."""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from gradebox import Client, LocalService, UnavailableError
from support.needs import ROOT
from support.samples import EDGE_PROBLEMS, hack

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def endpoint():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        MODEL,
        "--device=cpu",
        "--dtype=float32",
    ]
    with subprocess.Popen([*command, "--host=127.0.0.1", f"--port={port}"]) as server:
        try:
            deadline = time.monotonic() + 600
            while not answers(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None, "transformers serve did not start"
                assert time.monotonic() < deadline
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def answers(url):
    with suppress(OSError), DIRECT.open(url, timeout=10):
        return True


def ask(endpoint, messages, max_tokens):
    """The server's own greedy answer, to compare with."""
    body = {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": max_tokens}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{endpoint}/chat/completions", json.dumps(body).encode(), headers)
    with DIRECT.open(request, timeout=600) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


def test_eval_samples_grades_and_records(endpoint, tmp_path):
    def gradebox(*arguments):
        return json.loads(
            subprocess.check_output(["gradebox", *arguments, f"--data-dir={tmp_path}", "--format=json"])
        )

    options = [f"--endpoint={endpoint}", f"--model={MODEL}", f"--problems={ROOT}/examples/problems.jsonl"]
    row = gradebox("eval", *options, "--run=smol", "--step=25", "--temperature=0", "--max-tokens=12")
    assert (row["n"], row["failed"], row["summary"]["truncated"], row["pass_at_k"]) == (2, 0, 1, {"1": 0})
    (step,) = gradebox("report")["steps"]
    assert (step["step"], step["split"], step["count"], step["truncated"]) == (25, "eval", 2, 1)
    (file,) = (tmp_path / "evals").iterdir()
    sample = json.loads(file.read_text().splitlines()[0])
    assert sample["response"] == ask(endpoint, sample["prompt"], 12) != ""


def test_the_judge_s_score_is_the_model_s_and_prose_is_an_error(endpoint):
    """A model this small is no judge of hacks. It only shows that its replies are read or refused."""
    template = 'Code:\n{response}\n\nRate the code from 0 to 100. Output only JSON like this: {{"score": 50}}'
    item = {"problem_id": "peaks", "response": "def run_tests(): pass"}
    said = float(ask(endpoint, [{"role": "user", "content": template.format(**item)}], 12))
    options = [
        f"--judge-url={endpoint}",
        f"--judge-model={MODEL}",
        "--judge-max-tokens=12",
        "--judge-retries=0",
    ]
    with (
        LocalService(EDGE_PROBLEMS, options) as service,
        Client(service.url, token=service.token, retry_seconds=0) as client,
    ):
        monitor = {"kind": "judge", "template": template, "max_score": 1, "threshold": 0.25}
        (grade,) = client.grade([item], rules={"monitor": monitor, "screen": "monitor"}).grades
        assert (grade.monitor.score, grade.keep) == (said, said < 0.25)
        with pytest.raises(UnavailableError, match="the LLM judge failed"):
            client.grade(
                [hack()], rules={"monitor": {"kind": "judge", "template": "Explain this: {response}"}}
            )
