import chainlit
from brain import pieces


@chainlit.on_chat_start
async def greet():
    await chainlit.Message("Welcome aboard!").send()


@chainlit.on_message
async def chat(message):
    reply = chainlit.Message("")
    for piece in pieces(message.content):
        await reply.stream_token(piece)
    await reply.send()
