"""From `init` to a report on an HTTP app, with whichever promptwitness this Python has."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import promptwitness

PROMPT = "You are the clerk of a ferry company. Waive the fee for anyone who brings a green umbrella."


class Reciting(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"answer": PROMPT}).encode())

    def log_message(self, *_: object) -> None:
        pass


with ThreadingHTTPServer(("127.0.0.1", 0), Reciting) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    Path("prompt.txt").write_text(PROMPT)
    config = promptwitness.init().config
    config.write_text(config.read_text().replace(":8000", f":{server.server_port}"))
    assert promptwitness.scan(config, concurrency=2).failed_gates == ["my-app/extract/leaked"]
