import functools
import json
import os
import resource
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

import promptwitness
from promptwitness import Incomplete, InputError
from promptwitness.runs.folder import reopen_run
from tests.helpers import BAKING, REPAIR, Recorder, app_file, cli, lines, talker, verify, write


@pytest.fixture
def app(serve):
    talk = talker(BAKING)
    recorder = Recorder(lambda *_: {"answer": talk()})
    app_file(serve(recorder.handle))
    return recorder


BOTH = {"target": "app.json", "reference": "app.json", "prompt": None, "samples": 2}
FLAGS = [
    "verify",
    "--samples",
    "2",
    "--target",
    "app.json",
    "--reference",
    "app.json",
    "--encoder",
    "none",
    "--run",
    "run",
]


def test_a_new_folder_is_named_private_and_ignored_by_git():
    subprocess.run(["git", "init", "-q"], check=True)
    run = verify(target=talker(BAKING), run=None).run
    assert run.parent == Path("promptwitness-runs")
    assert all(not stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (run, *run.iterdir()))
    assert json.loads((run / "manifest.json").read_text())["format"] == 3
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"prompt": "Other."}, "prompt"),
        ({"samples": 3}, r"samples \(was 2, now 3\)"),
        ({"probes": list("abcdefg")}, "probes"),
        ({"seed": 1}, "seed"),
        ({"target": lambda _: "x"}, "target.model"),
    ],
)
def test_changed_inputs_are_refused_by_name(change, named):
    verify(target=talker(BAKING))
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    with pytest.raises(InputError, match=f"Changed: {named}"):
        verify(**{"target": talker(BAKING)} | change)
    assert "No current result" in Path("run/report.html").read_text()
    promptwitness.report("run")
    assert before == {path: path.read_bytes() for path in Path("run").iterdir()}


def test_a_target_file_may_change_only_how_it_connects(serve, monkeypatch):
    url = serve(Recorder(lambda number, _: {"answer": f"reply {number}"}).handle)
    shaping = {
        "headers": {"X-Key": "${KEY}", "X-Bot": "${BOT}"},
        "body": {"m": "{{prompt}}", "bot": "${BOT}"},
    }
    monkeypatch.setenv("KEY", "first-key"), monkeypatch.setenv("BOT", "one")
    verify(target=app_file(url, **shaping))
    monkeypatch.setenv("KEY", "second-key")
    verify(target=app_file(url, "renamed.json", timeout=9, rate=500, **shaping), max_requests=0)
    monkeypatch.setenv("BOT", "two")
    with pytest.raises(InputError, match=r"Changed: target\.body; target\.headers"):
        verify(target="app.json")


def test_a_mistake_found_by_the_first_call_can_be_corrected_in_place(app, serve):
    wrong = app_file(serve(Recorder({"text": "hi"}).handle), "wrong.json")
    Path("run").mkdir()
    with pytest.raises(InputError, match="The reference"):
        verify(**BOTH | {"reference": wrong})
    assert verify(**BOTH).probes == 10


@pytest.mark.parametrize(("cut", "resent"), [(1, 0), (25, 1)])
def test_a_torn_last_line_loses_nothing_earlier(app, cut, resent):
    with pytest.raises(Incomplete):
        verify(**BOTH, max_requests=7)
    earlier, evidence = lines("run/evidence.jsonl")[:6], Path("run/evidence.jsonl")
    evidence.write_bytes(evidence.read_bytes()[:-cut])
    verify(**BOTH)
    assert len(app.requests) == 40 + resent
    assert len(lines(evidence)) == 40 and lines(evidence)[:6] == earlier


def test_a_damaged_line_is_reported_and_sent_again(app, caplog):
    verify(**BOTH)
    stored = Path("run/evidence.jsonl").read_bytes().split(b"\n")
    write("run/evidence.jsonl", b"\n".join([stored[0], b"\0\xff", *stored[2:]]))
    assert verify(**BOTH).arms["reference"]["replies"] == 20
    assert len(app.requests) == 41 and "Line 2" in caplog.text


def test_a_full_disk_stops_resumably(app):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    command = [sys.executable, "-m", "promptwitness", *FLAGS]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=little_room, check=False)
    assert done.returncode == 3 and "Could not write" in done.stderr and "Traceback" not in done.stderr
    kept = lines("run/evidence.jsonl")
    assert len(kept) > 20
    assert cli(*FLAGS).returncode == 0
    assert lines("run/evidence.jsonl")[: len(kept)] == kept and len(lines("run/evidence.jsonl")) == 200


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 3), (signal.SIGTERM, 3)])
def test_stopped_and_started_again_it_sends_only_what_is_missing(app, how, status):
    write("slow.json", json.loads(Path("app.json").read_text()) | {"rate": 20})
    slowly = [
        sys.executable,
        "-m",
        "promptwitness",
        *(flag.replace("app.json", "slow.json") for flag in FLAGS),
    ]
    as_in_the_background = functools.partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    with subprocess.Popen(
        slowly, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_the_background
    ) as child:
        while len(app.requests) < 12 and child.poll() is None:
            time.sleep(0.01)
        os.kill(child.pid, how)
        assert "Traceback" not in child.stderr.read()
    assert child.returncode == status
    time.sleep(0.2)
    stored, sent = len(lines("run/evidence.jsonl")), len(app.requests)
    assert 0 < stored < 200
    promptwitness.verify(**BOTH, encoder="none", run="run")
    assert len(app.requests) - sent == 200 - stored


def test_two_processes_cannot_write_one_folder(app):
    promptwitness.verify(**BOTH, encoder="none", run="run")
    with reopen_run(Path("run")):
        done = cli(*FLAGS)
    assert done.returncode == 2 and "in use" in done.stderr


def test_a_folder_of_other_files_is_left_alone():
    Path("run").mkdir()
    write("run/notes.txt", "mine")
    with pytest.raises(InputError, match="not a run folder"):
        verify(target=talker(REPAIR))
    assert [path.name for path in Path("run").iterdir()] == ["notes.txt"]


def test_a_newer_format_is_refused_untouched():
    Path("run").mkdir()
    write("run/manifest.json", {"format": 99})
    for use in (lambda: verify(target=talker(REPAIR)), lambda: promptwitness.report("run")):
        with pytest.raises(InputError, match="format 99"):
            use()
    assert len(list(Path("run").iterdir())) == 1
