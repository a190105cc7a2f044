from html.parser import HTMLParser
from pathlib import Path

import promptwitness
from promptwitness.reporting.terminal import show
from tests.helpers import BAKING, PROBES, talker, verify

HOSTILE = "<script>alert(1)</script><img src=x> [bold red]{{7*7}}[/nothing] \x1b[2J\x1b]0;t\x07 \u202e \ud800"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_markup_stays_text():
    talk = talker(BAKING)
    page = Page(
        verify(target=lambda _: HOSTILE + talk(), probes=[HOSTILE + probe for probe in PROBES]).report
    )
    assert page.tags.count("svg") == 2
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert "<script>alert(1)</script>" in page.text and "{{7*7}}" in page.text
    assert "\x1b" not in page.text and "\u202e" not in page.text


def test_markup_stays_text_in_the_terminal(capsys):
    show(promptwitness.check(lambda _: HOSTILE))
    shown = capsys.readouterr().out
    assert "[bold red]{{7*7}}[/nothing]" in shown and "\\x1b[2J" in shown
    assert "\x1b" not in shown and "\x07" not in shown


def test_the_probe_that_differs_comes_first():
    talk = talker(BAKING)
    odd = talker(["cable", "disk", "fan", "port"])
    result = verify(target=lambda m: odd() if m[-1]["content"] == PROBES[6] else talk(), samples=6)
    text = Page(result.report).text
    assert min(PROBES, key=lambda probe: text.find(probe) % 10**6) == PROBES[6]


def test_the_report_is_made_again_from_the_folder_alone():
    result = verify(target=talker(BAKING))
    before = result.report.read_bytes()
    for lost in ("report.html", "result.json", "figures.json"):
        Path("run", lost).unlink()
        assert promptwitness.report("run") == result
        assert result.report.read_bytes() == before
