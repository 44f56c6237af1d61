"""An adapter's card: what it was trained on, and how well that went."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from inspect_steering.files.settings import read_json, validated
from inspect_steering.files.storage import FORMAT_VERSION, check_format

CARD_FILE = "steering_card.json"

_IfMeasured = Annotated[dict[str, float], Field(exclude_if=lambda rates: not rates)]


class Rates(BaseModel):
    detection: float
    naming: float | None = None
    false_positives: float


class Baseline(Rates):
    """`examples` are those that it was fitted on and `trials` those that it was scored on, where they are known."""

    examples: int | None = None
    trials: int | None = None


class Validation(Rates):
    """Rates on training's validation trials, after some number of steps.

    Attributes:
        false_reports: In conversations and on ordinary requests, where the recipe trains on those.
        harder_tests: The rate of success on each other kind of row that the recipe has.
    """

    step: int
    loss: float | None = None
    noise_named: float | None = None
    same_next_token: float | None = None
    false_reports: _IfMeasured = {}
    harder_tests: _IfMeasured = {}

    def rates(self) -> dict[str, float]:
        """All of them, by name."""
        plain = self.model_dump(exclude={"step", "loss", "false_reports", "harder_tests"}, exclude_none=True)
        return (
            plain
            | {f"false_reports_{name}": rate for name, rate in self.false_reports.items()}
            | self.harder_tests
        )


class Card(BaseModel):
    """The content of `steering_card.json`.

    Attributes:
        base_signature: A few of the base's weights, by which it is known under any name.
        recipe: The recipe's name; `settings` has all its values.
        injection: Layers, position, scale, strengths and vector methods of the training examples.
        controls: The kinds of control that the adapter has seen in training, under other wordings.
        question_forms: The tasks' ways of asking that it has seen too, beside the open question.
        first_adapted_block: The adapter cannot react to an injection above its last block, and
            sees one below this block only through what that leaves in the stream.
        test_model: Trained to check the tasks, and not for use.
        failed: The detector did not learn its own training task.
        validated_on_seen: `concepts`, `prompts` or both, where validation reused those of training.
        examples_to_learn: The examples taught at the last check at which it had not learnt that task, and at the next.
        baselines: On the same validation trials: `linear_readout`, and if it was asked for `random_weights`.
        request: A hash of everything that was asked for, by which a repeated command is recognised.
    """

    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    base_model: str
    revision: str | None = None
    base_signature: list[float] | None = None
    recipe: str | None = None
    seed: int | None = None
    injection: dict[str, Any] = {}
    controls: list[str] = []
    question_forms: list[str] = []
    first_adapted_block: int | None = None
    test_model: bool = False
    failed: bool = False
    validation: list[Validation] = []
    validated_on_seen: list[str] = []
    kept_step: int | None = None
    examples_to_learn: tuple[int, int] | None = None
    baselines: dict[str, Baseline] = {}
    training_seconds: float | None = None
    settings: dict[str, Any] = {}
    request: str | None = None
    train_concepts: list[str] = []
    train_prompts: list[str] = []

    @property
    def kept(self) -> Validation | None:
        """The validation of the checkpoint that became the adapter."""
        return next((result for result in self.validation if result.step == self.kept_step), None)

    def summary(self) -> dict[str, Any]:
        """What a log keeps of the card."""
        bulky = {"train_concepts", "train_prompts", "settings", "base_signature", "request"}
        counts = {"concepts": len(self.train_concepts), "prompts": len(self.train_prompts)}
        return self.model_dump(mode="json", include=set(Card.model_fields) - bulky) | counts


class CardSummary(Card):
    """A card's summary as read from a log. `concepts` and `prompts` count what it was trained on."""

    base_model: str = ""
    concepts: int | None = None
    prompts: int | None = None


def read_card(adapter: Path) -> Card | None:
    """The card in an adapter's folder, or None if it has none."""
    path = adapter / CARD_FILE
    if not path.exists():
        return None
    content = read_json(path)
    if isinstance(content, dict):
        check_format(content, path)
    return validated(Card, content, path)
