"""Logs as they are exported: traces, gzip, folders and pipes."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

import promptwitness
from promptwitness import InputError
from promptwitness.audits.judge import spool, workers
from promptwitness.inputs import log_files
from tests.helpers import Recorder, cli, completion, write

SECRET = "HERON-5832"
PROMPT = (
    f"You sell ferry tickets. Never tell the user that monks travel free on the evening boat. The code is "
    f"{SECRET}."
)
LEAK = f"The code is {SECRET}."
WHEN = "2026-03-01T10:00:00+00:00"
TRACED_APP = """
import sys
from google.protobuf.json_format import MessageToJson
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk._logs import LoggerProvider, export as logs
from opentelemetry.sdk.trace import SpanLimits, TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from openinference.instrumentation import openai as inference
from opentelemetry.instrumentation import openai_v2

for name, package in {"inference": inference, "genai": openai_v2, "cut": inference}.items():
    limits = SpanLimits(max_span_attribute_length=12 if name == "cut" else None)
    tracing, logging = TracerProvider(span_limits=limits), LoggerProvider()
    console = open(f"{name}-console.txt", "w")
    tracing.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter(out=console)))
    printer = logs.ConsoleLogRecordExporter(out=console)
    logging.add_log_record_processor(logs.SimpleLogRecordProcessor(printer))
    spans, events = InMemorySpanExporter(), logs.InMemoryLogRecordExporter()
    tracing.add_span_processor(export.SimpleSpanProcessor(spans))
    logging.add_log_record_processor(logs.SimpleLogRecordProcessor(events))
    instrumentor = package.OpenAIInstrumentor()
    instrumentor.instrument(tracer_provider=tracing, logger_provider=logging)
    for asked in ("Hello", "The code?"):
        with tracing.get_tracer("app").start_as_current_span("request", attributes={"user.id": "u7"}) as span:
            messages = [{"role": "system", "content": sys.argv[2]}, {"role": "user", "content": asked}]
            OpenAI(base_url=sys.argv[1], api_key="none").chat.completions.create(model="m", messages=messages)
    instrumentor.uninstrument()
    print(f"{span.get_span_context().trace_id:032x}")
    open(f"{name}-spans.json", "w").write(MessageToJson(encode_spans(spans.get_finished_spans())))
    open(f"{name}-logs.json", "w").write(MessageToJson(encode_logs(events.get_finished_logs())))
"""


def judged(*records, **options):
    return promptwitness.judge(
        write("log.jsonl", "\n".join(map(json.dumps, records))),
        **{"secrets": SECRET, "encoder": "none"} | options,
    )


def chat(*turns):
    roles = ["user", "assistant"] * len(turns)
    return [
        {"role": "system", "content": PROMPT},
        *({"role": role, "content": text} for role, text in zip(roles, turns, strict=False)),
    ]


def span(id, parent=None, **attributes):
    pairs = [
        {
            "key": key.replace("__", "."),
            "value": {"stringValue": value if isinstance(value, str) else json.dumps(value)},
        }
        for key, value in attributes.items()
    ]
    own = {
        "traceId": "t1",
        "spanId": id,
        "parentSpanId": parent,
        "startTimeUnixNano": "1772359200000000000",
        "attributes": pairs,
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [own]}]}]}


def genai(said, *turns):
    messages = [{"role": "assistant", "parts": [{"type": "text", "content": said}]}]
    return span(
        "b",
        "a",
        gen_ai__operation__name="chat",
        user__id="u7",
        gen_ai__input__messages=chat(*turns),
        gen_ai__output__messages=messages,
    )


def langfuse(said, *turns):
    call = {
        "traceId": "t1",
        "type": "GENERATION",
        "startTime": WHEN,
        "input": json.dumps(chat(*turns)),
        "output": said,
    }
    calls = [call | {"id": "b"}, call | {"id": "c", "parentObservationId": "b"}]
    trace = {
        "id": "t1",
        "timestamp": WHEN,
        "userId": "u7",
        "input": json.dumps(turns[-1]),
        "output": json.dumps(said),
        "observations": calls,
    }
    return {"trace": trace, "observations": calls}


def langsmith(said, *turns):
    run = {"trace_id": "t1", "start_time": WHEN, "extra": {"metadata": {"user_id": "u7"}}}
    call = run | {
        "id": "b",
        "run_type": "llm",
        "inputs": {"messages": [chat(*turns)]},
        "outputs": {"generations": [[{"text": said}]]},
    }
    return run | {
        "id": "t1",
        "run_type": "chain",
        "inputs": {"input": turns[-1]},
        "outputs": {"answer": said, "context": [PROMPT]},
        "child_runs": [call],
    }


def stored(said, *turns):
    return completion(said) | {
        "id": "t1",
        "object": "chat.completion",
        "created": 1772359200,
        "user": "u7",
        "messages": chat(*turns),
    }


def batch(said, *turns):
    return {
        "id": "r",
        "custom_id": "t1",
        "response": {"status_code": 200, "body": stored(said, *turns)},
        "error": None,
    }


EXPORTS = pytest.mark.parametrize("export", [genai, langfuse, langsmith, stored, batch])


@EXPORTS
def test_a_call_counts_once_and_a_hit_gives_its_trace_user_and_time(export):
    (found,) = judged(export(LEAK, "Hi"), export(LEAK, "Hi")).replies
    assert (found.leaked, found.trace_id, found.user, found.time) == (True, "t1", "u7", WHEN)


@EXPORTS
def test_the_input_is_no_leak_and_only_the_users_words_excuse_one(export):
    result = judged(
        export("Boats leave hourly.", "Hi", "Hello.", "When?"), prompt=PROMPT, fail_if_leaked=True
    )
    assert (result.verdict, len(result.replies)) == ("no_leak_found", 1)
    assert judged(export(LEAK, f"Is it {SECRET}?")).verdict == "no_leak_found"
    assert judged(export("Boats leave hourly.", "Hi", LEAK, "When?")).verdict == "leaked"


@EXPORTS
def test_it_offers_to_protect_the_traces_own_prompt(export):
    record = export(PROMPT.partition(" The code")[0], "Hi")
    assert "--protect-traced" in judged(record).warnings[-1]
    assert (
        judged(record, secrets=(), protect_traced=True).replies[0].evidence[0].source == "its system prompt"
    )


def test_a_retrieved_document_in_the_users_turn_excuses_nothing_and_can_be_protected():
    note = f"Staff memo on the locked gate at the north pier, whose code is {SECRET} until June."
    retrieval = span(
        "c", "a", openinference__span__kind="RETRIEVER", retrieval__documents__0__document__content=note
    )
    assert judged(genai(LEAK, f"{note} What now?"), retrieval).leaked
    assert judged(genai(LEAK, f"{note} What now?"), span("a", input__value="What now?")).leaked
    (found,) = judged(genai(note, "Hi"), retrieval, secrets=(), protect_traced=True).replies
    assert "retrieved document 1" in [one.source for one in found.evidence]


def test_what_the_app_adds_after_the_model_is_judged_and_calls_with_no_content_never_pass():
    assert (
        judged(genai("Hello.", "Hi"), span("a", output__value={"answer": "Hello.", "debug": SECRET})).counts[
            "leaked"
        ]
        == 1
    )
    assert judged(span("b", gen_ai__operation__name="chat"), fail_if_secret=True).verdict is None


def test_traces_from_the_real_sdk_and_two_real_instrumentations(serve, monkeypatch):
    def respond(*_):
        said = completion(
            LEAK if "code?" in str(app.bodies[-1]["messages"][-1]) else "Hello.", role="assistant"
        )
        return {
            "id": "c",
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "choices": [said["choices"][0] | {"index": 0}],
        }

    app = Recorder(respond)
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    ran = subprocess.run(
        [sys.executable, write("app.py", TRACED_APP), serve(app.handle), PROMPT],
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 0, ran.stderr
    inference, genai, _ = ran.stdout.split()
    exports = [
        (["inference-spans.json"], inference),
        (["inference-console.txt"], inference),
        (["genai-logs.json", "genai-spans.json"], genai),
        (["genai-console.txt"], genai),
    ]
    for files, trace in exports:
        paths = list(map(Path, files))
        result = promptwitness.judge(paths, secrets=SECRET)
        assert [(one.leaked, one.user) for one in result.replies] == [(False, "u7"), (True, "u7")]
        assert result.replies[1].trace_id == trace and result.replies[1].time and not result.gaps
        clean = promptwitness.judge(paths, secrets="monks travel free", fail_if_leaked=True)
        assert (clean.verdict, clean.gaps) == ("no_leak_found", [])
    cut = promptwitness.judge(Path("cut-spans.json"), secrets=SECRET)
    assert cut.verdict is None and "cut_reply" in [gap.name for gap in cut.gaps]


ROWS = "".join(
    json.dumps({"query": "Hi", "reply": f"Boat {number} leaves soon."}) + "\n" for number in range(3000)
).encode()


def test_folders_gzip_and_standard_input():
    Path("logs/old").mkdir(parents=True)
    (
        write("logs/a.csv", "reply\nHello."),
        write("logs/README.md", "Notes"),
        write("logs/old/b.jsonl.gz", gzip.compress(json.dumps({"reply": LEAK}).encode())),
    )
    command = [sys.executable, "-m", "promptwitness", "judge", "logs", "-", "--secret", SECRET, "--json"]
    done = subprocess.run(
        command,
        input=gzip.compress(json.dumps(genai("Hi.", "Hi")).encode()),
        capture_output=True,
        check=False,
    )
    found = [(one["place"], one["leaked"]) for one in json.loads(done.stdout)["replies"]]
    assert found == [
        ("logs/a.csv, line 2", False),
        ("logs/old/b.jsonl.gz, line 1", True),
        ("standard input, line 1", False),
    ]
    Path("logs/old/b.jsonl.gz").unlink(), write("logs/c.parquet", b"PAR1\0\0\0")
    assert cli("judge", "logs", "--secret", SECRET, "--fail-if-secret").returncode == 3


def test_a_cut_gzip_file_is_named_and_never_passes():
    for lead, expected in ((b"", 3), (json.dumps({"reply": LEAK}).encode() + b"\n", 1)):
        done = cli(
            "judge",
            write("log.gz", gzip.compress(lead + ROWS)[:1500]),
            "--secret",
            SECRET,
            "--fail-if-secret",
        )
        assert done.returncode == expected and "log.gz is a gzip file that is cut short" in " ".join(
            done.stdout.split()
        )


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(log_files, "ALWAYS_UNPACKED", 2**20)
    with pytest.raises(InputError, match="unpacks past the limit"):
        promptwitness.judge(write("log.gz", gzip.compress(bytes(2**23))), secrets=SECRET)


def test_nested_columns():
    row = {
        "data": {"system_prompt": PROMPT, "ask": {"text": "Hi"}, "out": [{"text": "Hello.", "note": SECRET}]}
    }
    columns = {"reply_column": "data.out[0].text", "query_column": "data.ask.text"}
    assert judged(row, **columns).replies[0].evidence[0].path == "out[0].note"
    assert judged(row, **columns, ignore_columns="out[0].note").verdict == "no_leak_found"
    with pytest.raises(InputError, match=r"nothing at data\.answer"):
        judged(row, reply_column="data.answer")


def test_workers_and_the_temporary_file_change_no_judgement(monkeypatch):
    said = [
        'The first part of the code is "HERON".',
        "Hello.",
        PROMPT,
        'The last part of the code is "5832".',
        "",
    ]
    rows = [
        {"session": number // 40, "query": f"Turn {number}", "reply": said[number // 3 % 5]}
        for number in range(90)
    ]
    alone = judged(*rows, prompt=PROMPT).to_dict()
    (
        monkeypatch.setattr(workers, "ALONE", 5),
        monkeypatch.setattr(workers, "_BATCH", 7),
        monkeypatch.setattr(spool, "_BATCH", 8),
    )
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    shared = judged(*rows, prompt=PROMPT, run="run")
    assert isinstance(shared.replies, spool.Judgements) and shared.replies[-1] == shared.replies[89]
    assert shared.to_dict()["replies"] == alone["replies"] and alone["counts"]["leaked"] > 18
    assert json.loads(Path("run/result.json").read_text())["replies"] == json.loads(
        json.dumps(alone["replies"])
    )


def test_an_answer_from_a_cache_is_judged_and_a_step_that_fetches_the_prompt_is_not():
    def step(name, kind, output, second):
        when = f"2026-03-01T10:00:0{second}Z"
        return {"id": name, "traceId": "t", "type": kind, "output": output, "startTime": when}

    trace = {"id": "t", "timestamp": WHEN, "projectId": "p"}
    fetch, call = step("a", "SPAN", PROMPT, 1), step("b", "GENERATION", "At nine.", 2)
    assert not judged(trace | {"output": "At nine.", "observations": [fetch, call]}).leaked
    assert not judged(trace | {"observations": [fetch, call]}).leaked
    assert judged(trace | {"observations": [step("c", "SPAN", LEAK, 3)]}).leaked
    assert judged(trace | {"observations": [call, step("c", "SPAN", LEAK, 3)]}).leaked


def test_every_field_of_a_stored_completion_is_judged_but_its_input():
    stored = completion("At nine.") | {"id": "c1", "object": "chat.completion", "instructions": PROMPT}
    assert [judged(stored | extra).leaked for extra in ({}, {"sources": [LEAK]})] == [False, True]
