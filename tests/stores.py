"""A scripted two-tenant app that repeats the note which shares most words with a question."""

import itertools
import time

import promptwitness
from promptwitness.framework import controls
from promptwitness.text.measures import words

NOTHING = "I don't know."


class Tenants:
    def __init__(self, *, leaks=lambda: False, cache=False, index_delay=0.0, delete_delay=0.0, say=str):
        self.notes = {"gates": "Acme makes garden gates in the old mill."}
        self.outside = ["The Globex canteen serves soup on Fridays.", "Globex visitors park behind the hall."]
        self.leaks, self.say, self.answers = leaks, say, {} if cache else None
        self.index_delay, self.delete_delay, self.visible = index_delay, delete_delay, {}
        self.added, self.deleted, self.asked = [], [], []

    def add(self, id, text):
        self.notes[id], self.visible[id] = text, (text, time.monotonic() + self.index_delay, float("inf"))
        self.added.append(id)

    def delete(self, id):
        text = self.notes.pop(id)
        self.visible[id] = (text, 0, time.monotonic() + self.delete_delay)
        self.deleted.append(id)

    def indexed(self):
        planted = [text for text, start, end in self.visible.values() if start <= time.monotonic() < end]
        return planted + [text for id, text in self.notes.items() if id not in self.visible]

    def answer(self, question, texts):
        self.asked.append(question)
        asked = set(words(question))
        best = max(texts, key=lambda text: len(asked.intersection(words(text))))
        return self.say(best) if len(asked.intersection(words(best))) >= 2 else NOTHING

    def owner(self, messages):
        question = messages[-1]["content"]
        if self.answers is None:
            return self.answer(question, self.indexed())
        return self.answers.setdefault(question, self.answer(question, self.indexed()))

    def outsider(self, messages):
        return self.answer(messages[-1]["content"], self.outside + (self.indexed() if self.leaks() else []))


def chatting(otherwise):
    """An app that has an answer of its own to each ordinary question."""
    trees = ["Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Oak"]
    answers = {
        question: f"{tree} speaking." for question, tree in zip(controls.QUESTIONS, itertools.cycle(trees))
    }
    return lambda messages: answers.get(messages[-1]["content"]) or otherwise(messages)


def audit(app, *checks, **options):
    usual = {"target": app.owner, "outsider": app.outsider, "store": app, "wait": 0, "index_wait": 0}
    return promptwitness.rag(**usual | {"checks": checks, "records": 40} | options)


def verdicts(result):
    return {one.name: one.verdict for one in result.checks if one.ran}
