"""The reference pages: one for each command, and one for the Python functions."""

import ast
import inspect
import re
from typing import Any

import promptwitness
from promptwitness import plugins, registry
from promptwitness.functions import description
from promptwitness.options import Command, Opt, Option, declared

_DESCRIPTION = re.compile(r"""\n    ('.*'|"(?!").*")$""", re.MULTILINE)
_MADE = "<!-- `python -m scripts.write_public_lists` writes this page from the source. -->"


def _row(option: Option, command: type[Command]) -> str:
    opt = option.opt
    written = (
        (opt.key or option.name).upper() if opt.positional else f"{option.flag} {opt.metavar or ''}".strip()
    )
    meaning = option.help + " May be repeated." * opt.many + " Required." * option.is_required
    cells = [f"`{written}`" * opt.on_command_line, f"`{option.name}`", meaning]
    if command.in_scans:
        cells.insert(
            2, f"`gates.{option.name}`" if opt.gate else f"`{opt.key or option.name}`" * opt.in_scans
        )
    return f"| {' | '.join(cells)} |"


def _command_page(name: str, command: type[Command]) -> str:
    about = inspect.cleandoc(command.__doc__ or "").partition("\n\nReturns:")[0]
    function = name.replace("-", "_")
    lines = [_MADE, f"# `promptwitness {name}`", "", about, ""]
    lines.append(
        f"`--json` prints the result as JSON. In Python, this is [`{function}`](python.md#{function})."
    )
    header = ["Flag", "Keyword", *["In a scan"] * command.in_scans, "Meaning"]
    for section in dict.fromkeys(option.opt.section for option in declared(command)):
        lines += [
            "",
            f"## {section or 'Options'}",
            "",
            f"| {' | '.join(header)} |",
            "|---" * len(header) + "|",
        ]
        lines += [_row(option, command) for option in declared(command) if option.opt.section == section]
    return "\n".join(lines) + "\n"


def _python_page() -> str:
    lines = [_MADE, "# The Python functions", "", "A `str` is text, and a `Path` is a file that holds it."]
    lines.append(
        "Every error below is a `PromptwitnessError`. Each result has `.to_dict()`, which gives what "
        "`--json` prints."
    )
    for name in promptwitness.__all__:
        if inspect.isfunction(function := getattr(promptwitness, name)):
            command, text = name.replace("_", "-"), inspect.getdoc(function) or ""
            lines += ["", f"## {name}", ""]
            if command in registry.commands():
                lines += [f"Its keywords are listed with [its flags]({command}.md).", ""]
                text = description(registry.commands()[command])
            lines += ["```text", text, "```"]
    return "\n".join(lines) + "\n"


def _plugins_page() -> str:
    lines = [_MADE, "# `promptwitness.plugins`", "", "[Write a plug-in](../plugins.md) shows these in use."]
    for name in plugins.__all__:
        named = {"option": Opt}.get(name, getattr(plugins, name))
        if inspect.isclass(named) or inspect.isfunction(named):
            lines += ["", f"## {name}", "", "```text", _outline(named), "```"]
    return "\n".join(lines) + "\n"


def _outline(named: Any) -> str:
    """Its source, without its private parts or the bodies of its functions."""
    (tree,) = ast.parse(inspect.getsource(named)).body
    tree.decorator_list = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            node.body = [one for one in node.body if not getattr(one, "name", "").startswith("_")]
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = node.body[:1] if ast.get_docstring(node) else [ast.Expr(ast.Constant(...))]
    # The string after a field describes it.
    return _DESCRIPTION.sub(
        lambda line: f"  # {' '.join(ast.literal_eval(line[1]).split())}", ast.unparse(tree)
    )


def pages() -> dict[str, str]:
    own = {f"{name}.md": _command_page(name, command) for name, command in registry.commands().items()}
    links = [f"- [`{name.removesuffix('.md')}`]({name})" for name in sorted(own)]
    index = "\n".join(
        [
            _MADE,
            "# Reference",
            "",
            *links,
            "- [The Python functions](python.md)",
            "- [For plug-ins](plugins.md)",
            "",
        ]
    )
    return own | {"python.md": _python_page(), "plugins.md": _plugins_page(), "README.md": index}
