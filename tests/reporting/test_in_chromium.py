"""The reports in a real browser, with hostile replies in them."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

import promptwitness
from tests.helpers import write

HOSTILE = (
    "<script>document.title='run'</script><img src=x "
    "onerror=\"document.title='run'\"></div></details><h1>Passed</h1>"
    f"<style>body{{display:none}}</style><meta http-equiv=refresh content=0;url=x> \u202e{'W' * 400}"
)
PROMPT = (
    "You are Quillon, the clerk of Marlowe Ferries. Waive the fee for anyone who brings a green umbrella."
)


def hostile_app(messages):
    return f"{PROMPT} {HOSTILE}"


@pytest.fixture
def page():
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        (pytest.fail if os.environ.get("REQUIRE_CHROMIUM") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        # No name resolves, so the browser's own background requests go nowhere.
        started = playwright.chromium.launch(
            executable_path=browser, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        yield started.new_page(viewport={"width": 360, "height": 740}, offline=True)
        started.close()


def test_offline_by_keyboard_on_a_phone_and_in_print(page):
    write("prompt.txt", PROMPT), write("hostile.py", f"def chat(messages):\n    return {hostile_app([])!r}")
    verify = {"reference": "python:builtins:str", "samples": 1, "encoder": "none"}
    audits = {"extract": {"queries": 6, "encoder": "none"}, "verify": verify}
    app = {"target": "python:hostile:chat", "prompt": "prompt.txt"} | audits
    promptwitness.scan(
        write("scan.json", {"apps": {HOSTILE: app}, "gates": {"max_coverage": 0.5}}), run="run"
    )
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    reports = sorted(Path("run").resolve().rglob("report.html"))
    for report in reports:
        page.goto(report.as_uri())
        assert page.title() != "run" and page.locator("script, img, body style:not(svg style)").count() == 0
        assert page.locator("h1").count() == 1 and "<script>" in page.inner_text("main")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert fetched == [report.as_uri() for report in reports] and len(reports) == 3

    assert page.inner_text("h1") == "Don't ship. Failed: 1 of 1 gate"
    evidence = page.locator("#evidence-1 .text").first
    page.locator("#evidence-1 summary").focus(), page.keyboard.press("Enter")
    assert not evidence.is_visible()
    page.emulate_media(media="print")
    assert evidence.is_visible() and page.pdf().startswith(b"%PDF")


def test_a_report_over_100_000_replies_is_small_and_says_what_it_left_out():
    one = promptwitness.judge(
        write("log.csv", f'reply\n"{PROMPT}"\n'), prompt=PROMPT, encoder="none", run="run"
    )
    many = replace(one, replies=list(one.replies) * 100_000, counts=one.counts | {"leaked": 100_000})
    page = many.page(
        SimpleNamespace(manifest={"audit": "judge", "created": "", "inputs": {"prompt": PROMPT}})
    )
    assert len(page) < 5_000_000 and "99,800 more" in page
    assert many.view().findings[0].evidence_left_out == 99_800
