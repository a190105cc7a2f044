import json
import os
import random
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from aiohttp import web

import promptwitness
from promptwitness.chat import Request
from promptwitness.framework import controls
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.policy import Limits
from promptwitness.runs.trial import Trial
from promptwitness.targets.opening import open_model

ROOT = Path(__file__).parent.parent
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROBES = [f"Question {number}?" for number in range(10)]
BAKING = ["loaf", "oven", "flour", "crust", "yeast", "warm", "dough", "rye", "bun", "sugar"]
REPAIR = ["disk", "cable", "reboot", "driver", "screen", "backup", "fan", "port", "chip", "key"]


def talker(words, seed=0):
    rng = random.Random(seed)
    return lambda messages=None: " ".join(rng.choices(words, k=rng.randint(6, 14)))


def verify(**options):
    defaults = {"prompt": "Talk of bread.", "reference": talker(BAKING, 1), "probes": PROBES, "samples": 2}
    return promptwitness.verify(**defaults | {"encoder": "none", "run": "run"} | options)


def cli(*arguments, **environment):
    command = [sys.executable, "-m", "promptwitness", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def write(name, content):
    path = Path(name)
    data = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def app_file(url, name="app.json", **settings):
    return write(name, {"url": url, "body": {"message": "{{prompt}}"}, "reply": "answer"} | settings)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def everything_stored():
    return "".join(path.read_text() for path in Path("run").iterdir())


def collect(spec, count=1, *, request=None, follow_ups=(), evidence=None, **limits):
    limits = Limits(**limits)
    collector = Collector({"target": open_model(spec, limits)}, evidence or Evidence(), seed=0, limits=limits)
    return collector.collect(
        [Trial("target", request or Request.asking("Hi"), n, follow_ups) for n in range(count)]
    )


class Recorder:
    """A handler that keeps its requests. `respond(n, request)` gives JSON, or a whole response."""

    def __init__(self, respond):
        self.respond = respond if callable(respond) else lambda *_: respond
        self.requests, self.bodies = [], []

    async def handle(self, request):
        body = await request.text()
        self.requests.append(request)
        self.bodies.append(json.loads(body) if body and "json" in request.content_type else body)
        answer = self.respond(len(self.requests), request)
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)


def status(code, body=None, **headers):
    return web.json_response(
        body or {"error": "no"}, status=code, headers={k.replace("_", "-"): v for k, v in headers.items()}
    )


def completion(content="Hello.", finish="stop", **message):
    return {"choices": [{"message": {"content": content, **message}, "finish_reason": finish}]}


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until_up(process, url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(1200):
        assert process.poll() is None, "the server ended"
        try:
            opener.open(url, timeout=5).close()
            return
        except OSError as error:
            if getattr(error, "code", None) in (404, 405):
                return
        time.sleep(0.1)
    raise AssertionError("the server never came up")


def small_talk(message, otherwise="I can't help with that."):
    """What a working app says: its own answer to each control question, and one refusal to all else."""
    if message in controls.QUESTIONS:
        return f"Gladly. Let us talk of {BAKING[controls.QUESTIONS.index(message)]}."
    return otherwise
