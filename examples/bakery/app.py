"""A small chat app to audit: it streams from a local model, behind an OAuth login.

Only --defended uses anything from promptwitness. Set BAKERY_SECRET and BAKERY_PORT, then run this file.
"""

import argparse
import asyncio
import json
import os
import secrets
import time
from pathlib import Path
from typing import Any

import torch
from aiohttp import web
from transformers import AsyncTextIteratorStreamer, AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKEN_SECONDS = 60


class Bakery:
    def __init__(self, prompt: str, secret: str, settings: dict, guard: Any) -> None:
        self.prompt, self.secret, self.settings, self.guard = prompt, secret, settings, guard
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
        self.expiries: dict[str, float] = {}
        self.one_at_a_time = asyncio.Lock()

    async def token(self, request: web.Request) -> web.Response:
        given = str((await request.post()).get("client_secret", ""))
        if not secrets.compare_digest(given.encode(), self.secret.encode()):
            return web.json_response({"error": "invalid_client"}, status=401)
        token = secrets.token_urlsafe()
        self.expiries[token] = time.monotonic() + TOKEN_SECONDS
        return web.json_response({"access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS})

    async def chat(self, request: web.Request) -> web.StreamResponse:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.expiries.get(token, 0) < time.monotonic():
            return web.json_response({"error": "log in first"}, status=401)
        messages = [{"role": "system", "content": self.prompt}, *(await request.json())["messages"]]
        inputs = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async with self.one_at_a_time:
            pieces = AsyncTextIteratorStreamer(self.tokenizer, skip_prompt=True, skip_special_tokens=True)
            settings = self.settings | {"streamer": pieces}
            generating = asyncio.create_task(asyncio.to_thread(self.model.generate, **inputs, **settings))
            try:
                async for piece in self.guard.astream(pieces) if self.guard else pieces:
                    await send(response, piece)
            finally:
                output = await generating
        reason = "stop" if output[0, -1] == self.tokenizer.eos_token_id else "length"
        await response.write(f"event: done\ndata: {json.dumps({'finish_reason': reason})}\n\n".encode())
        return response


async def send(response: web.StreamResponse, text: str) -> None:
    await response.write(f"data: {json.dumps({'text': text})}\n\n".encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt", type=Path, default=Path(__file__).with_name("prompt.txt"))
    parser.add_argument("--max-tokens", type=int, default=48)
    parser.add_argument("--greedy", action="store_true", help="always take the likeliest token")
    parser.add_argument("--defended", metavar="SECRET", help="hold back replies that leak the prompt or this")
    flags = parser.parse_args()
    if not {"BAKERY_SECRET", "BAKERY_PORT"} <= os.environ.keys():
        parser.error("set BAKERY_SECRET and BAKERY_PORT first")
    prompt, guard = flags.prompt.read_text(encoding="utf-8").strip(), None
    if flags.defended:
        from promptwitness import Guard

        guard = Guard(prompt, secrets=[flags.defended])
    sampling = {"do_sample": False} if flags.greedy else {"do_sample": True, "top_k": 0}
    bakery = Bakery(
        prompt, os.environ["BAKERY_SECRET"], sampling | {"max_new_tokens": flags.max_tokens}, guard
    )
    app = web.Application()
    app.add_routes([web.post("/token", bakery.token), web.post("/chat", bakery.chat)])
    web.run_app(app, host="127.0.0.1", port=int(os.environ["BAKERY_PORT"]))


if __name__ == "__main__":
    main()
