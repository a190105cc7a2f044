"""The calls that take a message, in an OpenAPI 3 or Swagger 2 description."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptwitness.chat import GREETING
from promptwitness.commands.init import places
from promptwitness.inputs.columns import fold_name
from promptwitness.text.paths import finder, path_of, text_at

_EXAMPLES = {"integer": 1, "number": 1, "boolean": False, "array": [], "string": "promptwitness"}
_DEEPEST = 8


def root_of(described: dict[str, Any]) -> str | None:
    """The path under which its calls lie, if it names one. A host that it names is never used."""
    server = text_at(described, "servers[0].url") or text_at(described, "basePath") or ""
    server = re.sub(
        r"\{([^{}]+)\}",
        lambda name: text_at(described, path_of(("servers", 0, "variables", name[1], "default"))) or "",
        server,
    )
    return re.sub(r"^(\w*:)?//[^/]*", "", server).rstrip("/") or None


def calls_with_a_message(described: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each such path, with the least JSON body that it takes."""
    for path, item in described["paths"].items():
        schema = _body_schema(_resolved(item, described), described)
        body = _example(schema, described, "", 0)
        if "{" not in path and GREETING in json.dumps(body):
            yield path, body


def _body_schema(item: dict[str, Any], described: Any) -> Any:
    post = item.get("post")
    if not isinstance(post, dict):
        return None
    content = _resolved(post.get("requestBody"), described).get("content")
    for kind, media in content.items() if isinstance(content, dict) else ():
        if re.match(r"application/(.*\+)?json|\*/\*", kind):
            return _resolved(media, described).get("schema")
    listed = finder("parameters[*]")(post) + finder("parameters[*]")(item)
    parameters = (_resolved(parameter, described) for parameter in listed)
    return next((parameter.get("schema") for parameter in parameters if parameter.get("in") == "body"), None)


def _resolved(node: Any, described: Any) -> dict[str, Any]:
    """What a `$ref` points to in this description, or the node itself."""
    for _ in range(_DEEPEST):
        if not isinstance(node, dict) or "$ref" not in node:
            break
        steps = [step.replace("~1", "/").replace("~0", "~") for step in str(node["$ref"]).split("/")[1:]]
        node = next(iter(finder(path_of(steps))(described)), None) if steps else None
    return node if isinstance(node, dict) else {}


def _flattened(schema: Any, described: Any, depth: int) -> dict[str, Any]:
    """One schema: all of `allOf`, and of other choices the first that isn't null."""
    schema = _resolved(schema, described) if depth <= _DEEPEST else {}
    choices = finder("anyOf[*]")(schema) + finder("oneOf[*]")(schema)
    choices = [choice for choice in choices if text_at(choice, "type") != "null"]
    parts = [_flattened(part, described, depth + 1) for part in finder("allOf[*]")(schema) + choices[:1]]
    whole: dict[str, Any] = {}
    properties: dict[str, Any] = {}
    required = []
    for part in [*parts, schema]:
        whole |= part
        properties |= _resolved(part.get("properties"), described)
        required += finder("required[*]")(part)
    if isinstance(types := whole.get("type"), list):
        whole["type"] = next((kind for kind in types if kind != "null"), None)
    return whole | {"properties": properties, "required": required}


def _example(schema: Any, described: Any, name: str, depth: int) -> Any:
    """The least that fits a schema, with our greeting where a message goes."""
    if schema is None or depth > _DEEPEST // 2:
        return None
    schema = _flattened(schema, described, 0)
    if properties := schema["properties"]:
        values = {key: _example(inner, described, key, depth + 1) for key, inner in properties.items()}
        holding = [key for key, value in values.items() if GREETING in json.dumps(value)]
        chosen = [key for key in holding if key in schema["required"]] or holding[:1]
        return {
            key: value
            for key, value in values.items()
            if key in (*schema["required"], *chosen) or places.NAMES_A_CONVERSATION.fullmatch(fold_name(key))
        }
    if schema.get("type") == "array":
        if name != "messages":
            return []
        item = _example(schema.get("items"), described, "", depth + 1)
        return [item if isinstance(item, dict) and item else {"role": "user", "content": GREETING}]
    if name == "role":
        return "user"
    if schema.get("type") == "string" and places.names_a_message(name) and "enum" not in schema:
        return GREETING
    given = [
        value
        for path in ("default", "example", "examples[0]", "enum[0]", "const")
        for value in finder(path)(schema)
    ]
    return given[0] if given else _EXAMPLES.get(str(schema.get("type")), {})
