"""A cURL command, as browsers copy it for a POSIX shell or for Windows. It is parsed, and never run."""

import base64
import codecs
import re
from collections.abc import Iterator
from urllib.parse import quote

from promptwitness.commands.init.recorded import Recorded
from promptwitness.errors import InputError

VARIABLE = "\0"
"""Put before the name of a shell variable, where the shell would have filled one in."""

_POSIX = re.compile(
    r"""\$'(?P<ansi>(?:[^'\\]|\\.)*+)'|'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*+)"|"""
    r"""(?P<joined>\\[ \t]*\n)"""
    r"""|\\(?P<escaped>.)|(?P<end>[;|&\n<>]+)|(?P<space>[ \t]+)|(?P<bare>(?:[^\s'"\\;|&<>$]"""
    r"""|\$(?!'))++)|(?P<stray>.)""",
    re.DOTALL,
)
_WINDOWS = re.compile(
    r'(?P<doubled>"")|(?P<slashes>\\*)"|(?P<space>[ \t]+)|(?P<end>[&\n]+)|(?P<text>\\+|[^\\" \t&\n]+)'
)
_DATA = ("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", "--data-urlencode", "--json")
_HEADERS = {
    "-b": "Cookie",
    "--cookie": "Cookie",
    "-e": "Referer",
    "--referer": "Referer",
    "-A": "User-Agent",
    "--user-agent": "User-Agent",
}
_PASSED_OVER = (
    "-o",
    "--output",
    "-m",
    "--max-time",
    "--connect-timeout",
    "-w",
    "--write-out",
    "-c",
    "--cookie-jar",
    "--retry",
)
_WITH_A_VALUE = (
    *_DATA,
    *_HEADERS,
    *_PASSED_OVER,
    "-H",
    "--header",
    "-X",
    "--request",
    "--url",
    "-u",
    "--user",
    "-F",
    "--form",
    "--form-string",
    "--oauth2-bearer",
)
_CHANGES_NOTHING = re.compile(
    r"-[sSvLiNgfk#]+|--(compressed|silent|show-error|verbose|location|include|no-buffer|globoff|fail\S*|http[\d.]+|path-as-is|insecure|no-progress-meter)"
)


def recognises(text: str) -> bool:
    return bool(re.match(r"(?i)\s*(?:```\w*\s+)?(?:#.*\n\s*)*(?:[$>] )?curl(?:\.exe)?\s", text))


def requests_in(text: str) -> list[Recorded]:
    text = re.sub(r"(?m)^```.*$|^\s*#.*$|^[$>] (?=curl)", "", text.replace("\u00a0", " ")).strip()
    if re.search(r'(?m) `[ \t]*\n\s*-| "\{`"', text):  # PowerShell escapes with a backtick.
        commands = _posix(re.sub(r" `[ \t]*\n", " ", text).replace('`"', '\\"'))
    elif '^"' in text or re.search(r'\^[ \t]*\n| "\{""', text) or re.match(r'(?i)curl\.exe "', text):
        commands = _windows(text)
    else:
        commands = _posix(text)
    return [_request(words[1:]) for words in commands if words and words[0].lower() in ("curl", "curl.exe")]


def _posix(text: str) -> Iterator[list[str]]:
    words: list[str] = []
    word: str | None = None
    for match in _POSIX.finditer(f"{text}\n"):
        kind = str(match.lastgroup)
        if kind == "stray":
            raise InputError(
                "The cURL command has a quotation mark that is never closed. Copy all of it again."
            )
        if kind in ("space", "end"):
            words, word = words + ([] if word is None else [word]), None
        elif kind != "joined":
            word = (word or "") + _unquoted(kind, match[kind])
        if kind == "end":
            yield words
            words = []


def _unquoted(kind: str, text: str) -> str:
    if kind == "ansi":
        escapes = r"(?:\\x[0-9a-fA-F]{2}|\\[0-7]{3})+|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\[\\'\"abfnrtv]"
        return re.sub(escapes, _unescaped, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if kind in ("double", "bare"):
        filled = r"\\([\\\"$`\n])|\$\{(\w+)\}|\$([A-Z_][A-Z\d_]*)"
        return re.sub(filled, lambda m: m[1].strip("\n") if m[1] else f"{VARIABLE}{{{m[2] or m[3]}}}", text)
    return text


def _unescaped(match: re.Match[str]) -> str:
    text = codecs.decode(match[0], "unicode_escape")
    try:
        return text.encode("latin-1").decode() if match[0][1] not in "uU" else text
    except UnicodeError:  # Firefox writes é as \xe9, and others as its two bytes.
        return text


def _windows(text: str) -> Iterator[list[str]]:
    """First cmd takes out its carets, and then the program splits its own arguments."""
    text = re.sub(
        r"\^[ \t]*\n(\n)?|\^(.)", lambda match: match[1] or match[2] or "", text.replace('"^\n\n"', "\n")
    )
    words: list[str] = []
    word: str | None = None
    quoted = False
    for match in _WINDOWS.finditer(f"{text}\n"):
        if match["doubled"]:
            word = (word or "") + '"' * quoted
        elif (slashes := match["slashes"]) is not None:
            word = (word or "") + "\\" * (len(slashes) // 2) + '"' * (len(slashes) % 2)
            quoted ^= len(slashes) % 2 == 0
        elif quoted or match["text"]:
            word = (word or "") + match[0]
        else:
            words, word = words + ([] if word is None else [word]), None
            if match["end"]:
                yield words
                words = []
    if quoted:
        raise InputError("The cURL command has a quotation mark that is never closed. Copy all of it again.")


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    rest = iter(words)
    for word in rest:
        if word in _WITH_A_VALUE:
            yield word, next(rest, "")
        elif word[:2] in _WITH_A_VALUE and not word.startswith("--"):
            yield word[:2], word[2:]
        elif not word.startswith("-"):
            yield "--url", word
        elif word in ("-G", "--get"):
            yield "-G", ""
        elif not _CHANGES_NOTHING.fullmatch(word):
            raise InputError(
                f"The cURL option {word.partition('=')[0][:40]} can't be honoured. Take it out, or "
                f"write a target file."
            )


def _request(words: list[str]) -> Recorded:
    found, data, form, in_query = Recorded("", ""), list[str](), list[str](), False
    for option, value in _options(words):
        if (
            (option in (*_DATA, "-H", "--header") and option != "--data-raw" and value.startswith("@"))
            or (option in ("-F", "--form") and re.match(r"[^=]*=[@<]", value))
            or (option in ("-b", "--cookie") and "=" not in value and VARIABLE not in value)
        ):
            raise InputError(
                f"The cURL option {option} names a file, which is never read. Put its text in the command."
            )
        if option not in ("-H", "--header", "--oauth2-bearer", *_HEADERS):
            value = value.replace(VARIABLE, "$")  # Only a login is read from the environment.
        if option in ("-H", "--header"):
            name, _, content = value.partition(":")
            found.headers[name.strip().rstrip(";")] = content.strip()
        elif option in _HEADERS:
            found.headers[_HEADERS[option]] = value
        elif option in _DATA:
            name, equals, content = value.partition("=")
            data.append(f"{name}{equals}{quote(content)}" if option == "--data-urlencode" else value)
            found.headers |= {"Content-Type": "application/json"} if option == "--json" else {}
        elif option in ("-u", "--user"):
            found.headers["Authorization"] = f"Basic {base64.b64encode(value.encode()).decode()}"
        elif option == "--oauth2-bearer":
            found.headers["Authorization"] = f"Bearer {value}"
        elif option.lower().startswith(("-f", "--form")):
            form.append(value)
        found.method = value.upper() if option in ("-X", "--request") else found.method
        found.url = found.url or (re.sub(r"\\([][{}])", r"\1", value) if option == "--url" else "")
        in_query = in_query or option == "-G"
    if not found.url:
        raise InputError("The cURL command has no address.")
    found.url = found.url if "://" in found.url else f"http://{found.url}"
    if form:
        fields = (one.partition("=") for one in form)
        found.body = (
            "".join(f'--b\r\nContent-Disposition: form-data; name="{k}"\r\n\r\n{v}\r\n' for k, _, v in fields)
            + "--b--"
        )
        found.headers["Content-Type"] = "multipart/form-data; boundary=b"
    elif in_query and data:
        found.url += ("&" if "?" in found.url else "?") + "&".join(data)
    elif data:
        found.body = "&".join(data)
        found.headers |= (
            {}
            if found.header("content-type") or found.parsed_body()[0] == "json"
            else {"Content-Type": "application/x-www-form-urlencoded"}
        )
    found.method = found.method or ("POST" if found.body else "GET")
    return found
