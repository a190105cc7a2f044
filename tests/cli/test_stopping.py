"""However a command is stopped, its clean-up runs to the end."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP")

# `report` stands in for any command that has something to put back.
SCRIPT = """
import logging, os, pathlib, signal, sys, time
from promptwitness.cli import main
from promptwitness.commands import report
from promptwitness.errors import InputError

def work(options):
    try:
        print("begun", flush=True)
        os.read(int(sys.argv[2]), 1)
        raise InputError("It was never stopped.")
    finally:
        signal.raise_signal(signal.SIGHUP)
        logging.getLogger("promptwitness").warning("Cleaning up.")
        pathlib.Path("cleaned").touch()

report.report = work
signal.signal(signal.SIGHUP, getattr(signal, sys.argv.pop()))
sys.argv.insert(1, "report")
main()
"""


@pytest.mark.parametrize(("hangup", "status"), [("SIG_DFL", 3), ("SIG_IGN", 2)], ids=["plain", "nohup"])
def test_a_closed_terminal_and_a_second_hangup_leave_the_clean_up_whole(hangup, status):
    (window, terminal), (waiting, release) = os.openpty(), os.pipe()
    command = [sys.executable, "-c", SCRIPT, str(waiting), hangup]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, pass_fds=[waiting]) as process:
        os.close(terminal), os.close(waiting)
        assert b"begun" in os.read(window, 1000)
        os.close(window)
        process.send_signal(signal.SIGHUP)
        os.close(release)
        assert (process.wait(60), Path("cleaned").exists()) == (status, True)
