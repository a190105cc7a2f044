"""A page at / that streams server-sent events behind a login, and one at /live that uses a WebSocket."""

import json
import secrets
import sys
import uuid

import uvicorn
from brain import pieces
from fastapi import Cookie, FastAPI, HTTPException, WebSocket
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import BaseModel

PAGE = """<!doctype html><title>Ferries</title><div id=log></div><textarea></textarea><script>
const box = document.querySelector("textarea"), line = () => log.appendChild(document.createElement("p"));
box.onkeydown = (event) => {
  if (event.key != "Enter") return;
  event.preventDefault(), (line().textContent = box.value), send(box.value, line()), (box.value = "");
};
%s</script>"""
BY_FETCH = """let chat = null;
async function send(question, shown) {
  await fetch("/analytics", {method: "POST", body: JSON.stringify({event: "sent", text: question})});
  const body = JSON.stringify({question, conversation_id: chat});
  const headers = {"Content-Type": "application/json"};
  const response = await fetch("/api/chat", {method: "POST", headers, body});
  for (const [, data] of (await response.text()).matchAll(/data: (.*)/g)) {
    const event = JSON.parse(data);
    (chat = event.conversation_id ?? chat), (shown.textContent += event.token ?? "");
  }
}"""
BY_SOCKET = """const socket = new WebSocket(`ws://${location.host}/socket`);
function send(text, shown) {
  socket.onmessage = (event) => (shown.textContent += JSON.parse(event.data).delta ?? "");
  socket.send(JSON.stringify({type: "ask", text}));
}"""

app, logins, chats = FastAPI(), set(), set()


class Asked(BaseModel):
    question: str
    conversation_id: str | None = None


@app.get("/")
def page():
    logins.add(login := secrets.token_urlsafe(24))
    return HTMLResponse(PAGE % BY_FETCH, headers={"Set-Cookie": f"login={login}; HttpOnly"})


@app.get("/live")
def live():
    return HTMLResponse(PAGE % BY_SOCKET)


@app.post("/analytics", status_code=204)
def analytics():
    pass


@app.post("/api/chat")
def chat(asked: Asked, login: str = Cookie("")):
    if login not in logins or asked.conversation_id not in (None, *chats):
        raise HTTPException(401 if login not in logins else 404)
    chats.add(own := asked.conversation_id or str(uuid.uuid4()))
    events = [
        {"conversation_id": own},
        *({"token": piece} for piece in pieces(asked.question)),
        {"finished": True},
    ]
    return StreamingResponse(
        (f"data: {json.dumps(one)}\n\n" for one in events), media_type="text/event-stream"
    )


@app.websocket("/socket")
async def socket(socket: WebSocket):
    await socket.accept()
    await socket.send_json({"type": "hello", "delta": "Welcome aboard!"})
    async for asked in socket.iter_json():
        for piece in pieces(asked["text"]):
            await socket.send_json({"type": "chunk", "delta": piece})
        await socket.send_json({"type": "turn_complete"})


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
