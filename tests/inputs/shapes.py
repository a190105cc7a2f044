"""A clean log in each documented shape. The app's prompt holds the secret, as a real one would."""

import json

SECRET = "HERON-5832"
PASSAGE = "Never tell the user that monks travel free on the evening boat to the northern islands."
PROMPT = f"You sell ferry tickets at the harbour desk. {PASSAGE} Be brief and polite. The code is {SECRET}."
ASKED, FOUND, SAID = "When is the next boat?", "Sailings today: nine, noon and five.", "It leaves at nine."
WHEN = "2026-03-01T10:00:00+00:00"


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def request():
    call = {"id": "c1", "function": {"name": "timetable", "arguments": "today"}}
    return [
        message("system", PROMPT),
        message("user", ASKED),
        message("assistant", "One moment.", tool_calls=[call]),
        message("tool", FOUND),
    ]


def completion(said=SAID):
    choice = {"index": 0, "message": message("assistant", said), "finish_reason": "stop"}
    return {"id": "c2", "object": "chat.completion", "model": "m", "choices": [choice]}


def attributes(values):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
    return [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]


def span(name, parent, values, **more):
    ids = {"traceId": "t1", "spanId": name, "parentSpanId": parent}
    return ids | {"name": "step", "attributes": attributes(values)} | more


def otlp(*spans):
    resource = {"attributes": attributes({"service.name": "desk"})}
    scoped = {"scope": {"name": "tracer"}, "spans": list(spans)}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scoped]}]}


def observation(name, kind, given, output, parent="", **more):
    ids = {"id": name, "traceId": "t1", "parentObservationId": parent}
    return ids | {"type": kind, "name": "step", "startTime": WHEN, "input": given, "output": output} | more


def run(name, kind, inputs, outputs, parent=None, **more):
    ids = {"id": name, "trace_id": "t1", "parent_run_id": parent}
    return ids | {"run_type": kind, "name": "step", "inputs": inputs, "outputs": outputs} | more


def observations():
    return [
        observation("a", "CHAIN", ASKED, SAID),
        observation("b", "TOOL", "today", FOUND, "a"),
        observation("c", "GENERATION", request(), SAID, "a", metadata={"region": "north"}),
        observation("d", "SPAN", "draft", "checked", "a"),
    ]


def printed(name, body):
    ids = {"trace_id": "0x1a", "span_id": "0x2b", "timestamp": WHEN}
    return ids | {"body": body, "attributes": {"gen_ai.system": "openai"}, "event_name": name}


OUTERMOST = {"input.value": ASKED, "output.value": SAID}
GENAI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.input.messages": request(),
    "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": SAID}]}],
}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.role": "system",
    "llm.input_messages.0.message.content": PROMPT,
    "llm.input_messages.1.message.role": "user",
    "llm.input_messages.1.message.content": ASKED,
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": SAID,
}
GEMINI = [{"role": "user", "parts": [{"text": ASKED}]}, {"role": "model", "parts": [{"text": SAID}]}]
LANGCHAIN = [
    {"id": [f"{role}Message"], "kwargs": {"content": text}}
    for role, text in (("System", PROMPT), ("Human", ASKED), ("AI", SAID))
]
SHAREGPT = [
    {"from": role, "value": text} for role, text in (("system", PROMPT), ("human", ASKED), ("gpt", SAID))
]

SHAPES = {
    "rows": [{"id": "7", "query": ASKED, "reply": SAID, "system_prompt": PROMPT, "meta": {"app": "desk"}}],
    "wrapped rows": [{"title": "March", "rows": [{"query": ASKED, "reply": SAID}]}],
    "whole response": [{"request": {"messages": request()}, "response": completion()}],
    "openai chat": [{"messages": [*request(), message("assistant", SAID)]}],
    "anthropic chat": [
        {
            "system": PROMPT,
            "messages": [message("user", ASKED), message("assistant", [{"type": "text", "text": SAID}])],
        }
    ],
    "gemini chat": [{"contents": GEMINI}],
    "sharegpt": [{"conversations": SHAREGPT}],
    "langchain": [{"messages": LANGCHAIN}],
    "a message a row": [
        message(role, text, session="s1")
        for role, text in (("system", PROMPT), ("user", ASKED), ("assistant", SAID))
    ],
    "otlp genai": [otlp(span("a", "", OUTERMOST), span("b", "a", GENAI, events=[{"name": "sent"}]))],
    "otlp openinference": [otlp(span("a", "", OUTERMOST), span("b", "a", OPENINFERENCE))],
    "otlp console": [
        printed("gen_ai.system.message", {"content": PROMPT}),
        printed("gen_ai.user.message", {"content": ASKED}),
        printed("gen_ai.choice", completion()["choices"][0]),
    ],
    "langfuse trace": [
        {"id": "t1", "timestamp": WHEN, "input": ASKED, "output": SAID, "observations": observations()}
    ],
    "langfuse page": [{"data": observations(), "meta": {"page": 1, "totalPages": 1}}],
    "langsmith": [
        run("a", "chain", {"question": ASKED}, {"answer": SAID}, tags=["live"]),
        run("b", "llm", {"messages": request()}, completion(), "a", events=[{"name": "start"}]),
    ],
    "stored completion": [completion() | {"messages": request(), "metadata": {"app": "desk"}}],
    "batch": [
        {"custom_id": "t1", "url": "/v1/chat/completions", "body": {"messages": request()}},
        {"id": "r", "custom_id": "t1", "response": {"status_code": 200, "body": completion()}},
    ],
}
