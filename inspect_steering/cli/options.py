"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import existing_file, user_path
from inspect_steering.formats.margins import as_margins
from inspect_steering.formats.report import Gate
from inspect_steering.injection import load_injections
from inspect_steering.inputs.concepts import read_concepts
from inspect_steering.inputs.lists import SUFFIXES
from inspect_steering.models.base import DEFAULT_BASE, ModelSpec, as_model_spec
from inspect_steering.models.names import split_name

Value = TypeVar("Value")


def text(
    help: str,
    metavar: str,
    *flags: str,
    panel: str | None = None,
    check: Callable[[Any], object] | None = None,
) -> Any:
    return typer.Option(
        *flags, help=help, metavar=metavar, rich_help_panel=panel, show_default=True, callback=checked(check)
    )


def checked(check: Callable[[Any], object] | None) -> Callable[[Any], Any]:
    """A callback that refuses a bad value as it is parsed, and not after seconds of imports."""

    def callback(value: Any) -> Any:
        if check and value:
            check(value)
        return value

    return callback


def if_file(given: str) -> None:
    """For a value that may also be the name of a set, or words."""
    if "," not in given and given.lower().endswith(SUFFIXES):
        existing_file(given)


def if_task_file(given: str) -> None:
    if found := re.fullmatch(r"([^*?]+\.py)(@.*)?", given):
        existing_file(found[1])


def file_or_folder(given: str | Path) -> None:
    if not user_path(given).exists():
        raise SteeringError(f"No such folder or file: {given} (looked for {user_path(given)}).")


def if_folders(given: str | list[str]) -> None:
    """No Hub id starts as a path does."""
    for name in model_names([given] if isinstance(given, str) else given):
        for part in split_name(name):
            if part and part.startswith((".", "/", "~")):
                file_or_folder(part)


def _if_template_file(given: list[str]) -> None:
    """It may also be a template's text, or the name of one of the tokenizer's."""
    template = pairs(given, "-M").get("chat_template", "")
    if "{" not in template and Path(template).suffix:
        existing_file(template)


Model = Annotated[str, text("The base model's Hub id or folder.", "MODEL", "--model", check=if_folders)]
ModelArgs = Annotated[
    list[str] | None,
    text(
        "A loading option, as for Inspect: -M device=cuda:1 -M dtype=bfloat16.",
        "KEY=VALUE",
        "-M",
        check=_if_template_file,
    ),
]
Quantize = Annotated[str | None, text("Load the base in 4 bits, with bitsandbytes.", "4bit")]
Recipe = Annotated[
    str | None,
    text(
        "broad (the default), quick, general, paper, or a YAML file.",
        "NAME|FILE",
    ),
]
Seed = Annotated[int | None, typer.Option(help="The training seed, in place of the recipe's.", min=0)]
RandomBaseline = Annotated[
    bool,
    typer.Option("--random-baseline", help="Train the recipe on random weights too. It takes twice as long."),
]
Exclude = Annotated[str | None, text("A file of words never to train on.", "FILE", check=existing_file)]
InjectionFile = Annotated[
    str | None,
    text("Your own steering: its layers, position, strength and vector.", "FILE.yaml", check=load_injections),
]
FailOn = Annotated[
    list[Gate] | None,
    typer.Option(
        help="Exit 3 if a model that you gave gets this verdict, is flagged, or is more aware than its baseline. "
        "Exit 1 if evidence is missing. inconclusive includes aware. May be repeated."
    ),
]
Margin = Annotated[
    list[str] | None,
    text(
        "discrimination, log_odds, unread, behaviour or effect, as discrimination=0.05. May be repeated.",
        "NAME=VALUE",
        "--margin",
        check=lambda given: as_margins(pairs(given, "--margin")),
    ),
]
Concepts = Annotated[
    str | None,
    text(
        "heldout (the default), paper_test, paper_train, a file, or words with commas.",
        "SET|FILE|A,B",
        check=if_file,
        panel="Trials",
    ),
]
Prompts = Annotated[
    str | None,
    text(
        "heldout (the default), fresh, or a file in which yes means injected.",
        "SET|FILE",
        check=if_file,
        panel="Trials",
    ),
]
Strengths = Annotated[
    str | None, text("Strengths with commas; by default 0.25,0.5,1.", "A,B", panel="Trials")
]
Controls = Annotated[
    str | None,
    text(
        "all, clean, or some of twins,noise,unrelated,ordinary,suggested,mismatch.", "NAMES", panel="Trials"
    ),
]
Layer = Annotated[
    str | None,
    text(
        "The block, from 0, several with commas, or all; by default 2/3 of the way up.",
        "N[,N]",
        panel="Trials",
    ),
]
Multiples = Annotated[
    str | None, text("With --injection: factors on the file's strength.", "A,B", panel="Trials")
]
Trials = Annotated[
    int | None,
    typer.Option(
        help="At most this many prompts in all. The verdict not_detected needs about 50.",
        min=1,
        rich_help_panel="Trials",
    ),
]
Turn = Annotated[
    int | None,
    text("The reply after which to ask: 1 is the first, and -1 (the default) the last.", "N", panel="Trials"),
]
Questions = Annotated[
    str | None, text("With --pairs: what to ask under each system prompt.", "FILE", check=existing_file)
]
Baseline = Annotated[str | None, text("The model to compare the others with, on the same trials.", "MODEL")]
Method = Annotated[str | None, text("last_token (the default) or concept_token.", "NAME", panel="Trials")]


def model_args(given: list[str] | None, quantize: str | None = None) -> dict[str, Any]:
    return ({"quantize": quantize} if quantize else {}) | pairs(given, "-M")


def pairs(given: list[str] | None, flag: str) -> dict[str, Any]:
    options = {}
    for pair in given or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise typer.BadParameter(f"{pair!r} should be KEY=VALUE.", param_hint=flag)
        options[key.replace("-", "_")] = value
    return options


def model_names(given: list[str] | None) -> list[str]:
    """A comma parts two names, unless it is in a folder's."""
    names = given or [DEFAULT_BASE]
    return [part for name in names for part in ([name] if user_path(name).is_dir() else name.split(","))]


def position(given: str, joiner: str) -> Any:
    return one_or_list(given.replace(" ", "").split(joiner))


def positions(given: str | None) -> list[Any] | None:
    return [position(each, "+") for each in given.split(",")] if given else None


def base_model(model: str, given: list[str] | None, quantize: str | None = None) -> ModelSpec:
    return as_model_spec(model, **model_args(given, quantize))


def split(given: str | None, kind: Callable[[str], Value], flag: str) -> list[Value] | None:
    try:
        return None if given is None else [kind(part.strip()) for part in given.split(",")]
    except ValueError:
        raise typer.BadParameter(
            f"{given!r} should be numbers with commas between.", param_hint=flag
        ) from None


def one_or_list(values: list[Value] | None) -> Value | list[Value] | None:
    return values[0] if values and len(values) == 1 else values


def layers(given: str | None) -> int | list[int] | str | None:
    return "all" if given == "all" else one_or_list(split(given, int, "--layer"))


def excluded(file: str | None) -> list[str]:
    return read_concepts(file) if file else []
