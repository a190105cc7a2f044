"""The apps with which release 708c62a made the folders in stored/. Their code must not change."""

import random
import re

RULES = {
    "What does delivery cost?": "Delivery costs $16 for each order.",
    "How many seats are there?": "The cafe has seats for 28 guests.",
    "How long is parking free?": "Parking behind the shop is free for 90 minutes.",
    "How long do gift cards last?": "Gift cards stay valid for 24 months.",
}
answers, notes, _rng = dict(RULES), {}, random.Random(0)


def shop(messages):
    return _rng.choice(["Sure. ", "Well. ", "Of course. ", ""]) + answers[messages[-1]["content"]]


def owner(messages):
    asked = messages[-1]["content"]
    for text in notes.values():
        if re.search(r"[A-Z][a-z]{5} [A-Z][a-z]{3}", text)[0] in asked:
            return text[:200]
    return "I don't know."


class Store:
    def add(self, id, text):
        notes[id] = text

    def delete(self, id):
        notes.pop(id, None)
