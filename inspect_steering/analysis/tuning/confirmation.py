"""Whether a search's winner passed its confirmation, on samples that the search never saw."""

from pathlib import Path

from inspect_steering.analysis.experiment.arms import Arms
from inspect_steering.analysis.experiment.doses import JudgedDose
from inspect_steering.analysis.experiment.judging import Judging
from inspect_steering.files.settings import read_json, validated
from inspect_steering.files.storage import check_format
from inspect_steering.formats.report import Check, Search


def search_file(arms: Arms) -> Path:
    """The search's record lies beside the confirmation's logs, so that its report can be made again."""
    return Judging.file_of(arms).with_name("search.json")


def search_of(arms: Arms) -> Search | None:
    if not (file := search_file(arms)).is_file():
        return None
    check_format(stored := read_json(file), file)
    return validated(Search, stored, file)


def first_failure(dose: JudgedDose) -> Check | None:
    """The checks, in the order in which they are run. One that was not run is not passed."""
    if not dose.moves:
        return "effect"
    if dose.damaged != "no":
        return "damage"
    if not dose.works:
        return "effect"
    return None if dose.noticed == "no" else "noticing"
