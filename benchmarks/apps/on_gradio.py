import sys

import gradio
from brain import pieces


def chat(message, history):
    for count in range(1, len(pieces(message)) + 1):
        yield "".join(pieces(message)[:count])


gradio.ChatInterface(chat, analytics_enabled=False).launch(
    server_name="127.0.0.1", server_port=int(sys.argv[1])
)
