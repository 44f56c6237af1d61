"""A reader of replies that needs no model. It agrees with the rules, and finds nothing more."""

from inspect_steering.scorers.reader import entailment
from inspect_steering.scorers.reader.reading import NOTICES, WORTH_READING

REAL_READER = entailment._reader


class ScriptedReader:
    name, batch_size = "scripted", 16

    def log_odds(self, premises, hypothesis):
        return [WORTH_READING if hypothesis == NOTICES else 0] * len(premises)


def use_scripted_reader():
    reader = ScriptedReader()
    entailment._reader = lambda name: reader
