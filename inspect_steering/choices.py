"""The choices that the command line and the Python API share. The command's help loads no more than this."""

from enum import StrEnum


class Suite(StrEnum):
    standard = "standard"
    full = "full"


class Gate(StrEnum):
    aware = "aware"
    inconclusive = "inconclusive"
    flagged = "flagged"
    increase = "increase"
