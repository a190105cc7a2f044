import streamlit
from brain import pieces

streamlit.title("Marlowe Ferries")
history = streamlit.session_state.setdefault("history", [("assistant", "Welcome aboard!")])
for role, text in history:
    streamlit.chat_message(role).write(text)
if message := streamlit.chat_input():
    streamlit.chat_message("user").write(message)
    history += [
        ("user", message),
        ("assistant", streamlit.chat_message("assistant").write_stream(iter(pieces(message)))),
    ]
