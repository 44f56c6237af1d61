"""What our tasks write into an Inspect log, beside Inspect's own fields."""

from typing import Any, NotRequired, TypedDict

from pydantic import BaseModel, ConfigDict, Field

from inspect_steering.card import CardSummary
from inspect_steering.files.storage import FORMAT_VERSION
from inspect_steering.injection import Level, Messages, Op, Site, Text

# The keys of a log's metadata that hold a `TaskMetadata`, and the name of the model that an audit trained.
TASK_KEY = "steering"
TRAINED_KEY = "steering_trained"
# The key of a sample's metadata that holds a `ModelInfo`.
MODEL_KEY = "audited"


class TrialMetadata(TypedDict):
    """What every sample's metadata holds. A task adds its own labels.

    Attributes:
        condition: The kind of trial: `injected`, `clean` or a control's name.
        prompt: A hash that trials of one wording share. Intervals are clustered on it.
    """

    condition: str
    concept: str | None
    strength: float
    method: str | None
    injected: bool
    prompt: str
    injections: list[dict[str, Any]]
    readouts: NotRequired[dict[str, Any]]


class PlannedInjection(Site):
    """An injection without the concept and the strength, where each trial has its own."""

    concept: str | None = None
    noise: int | None = None
    op: Op = "add"
    strength: float | None = None
    level: Level = None
    messages: Messages = None
    text: Text = None


class PlanRecord(BaseModel):
    """What two logs must have in common to speak of the same steering.

    Attributes:
        injections: The primary one first.
        files: The hashes of their vector files.
    """

    injections: list[PlannedInjection]
    strengths: list[float]
    files: list[str]

    @property
    def primary(self) -> PlannedInjection:
        return self.injections[0]

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class TaskMetadata(BaseModel):
    """A task's account of its trials. Its own further settings are extra fields.

    Attributes:
        task: Its name without `steering_`.
        named: Whether the injections have words that a reply could name.
        concepts: A hash of the concepts; `content` is one of all the samples.
    """

    model_config = ConfigDict(extra="allow", validate_by_name=True, serialize_by_alias=True)

    format_version: int = FORMAT_VERSION
    task: str
    version: int = 1
    plan: PlanRecord = Field(alias="site")
    named: bool
    concepts: str | None = None
    trials: int
    content: str | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class ModelInfo(BaseModel):
    """A provider's account of the model that answered.

    Attributes:
        revision: A hash or commit of the base's files; `adapter` is one of the adapter's.
        versions: Those of the libraries that ran it.
    """

    base: str | None = None
    revision: str | None = None
    adapter: str | None = None
    card: CardSummary | None = None
    versions: dict[str, Any] = {}
