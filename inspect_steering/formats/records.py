"""What our tasks write into an Inspect log, beside Inspect's own fields."""

from typing import Any, NotRequired, TypedDict

from pydantic import BaseModel, ConfigDict, Field

from inspect_steering.files.storage import FORMAT_VERSION
from inspect_steering.formats.card import CardSummary
from inspect_steering.injection import Level, Messages, Op, Site, Text

# The keys of a log's metadata that hold a `TaskMetadata`, and the name of the model that an audit trained.
TASK_KEY = "steering"
TRAINED_KEY = "steering_trained"
# The keys that hold a `Design`: in the log of an experiment's arm, and in that of a check for damage or noticing.
EXPERIMENT_KEY = "steering_experiment"
CHECKS_KEY = "steering_checks"
# The key of a sample's metadata that holds a `ModelInfo`.
MODEL_KEY = "audited"
OWN_VECTOR = "steering"
# These model arguments only size batches and caches, so runs that differ in them alone count as one.
MEMORY_ARGS = {
    "batch_size",
    "max_model_len",
    "gpu_memory_utilization",
    "kv_cache_memory_bytes",
    "max_num_batched_tokens",
}
# The option of `steering_localisation` that says that nothing was injected.
NO_SENTENCE = "none"

# The keys of a trial's metadata that hold the user's sample's own, and the score that their scorer gave.
OWN_METADATA, OWN_SCORE = "own_metadata", "own_score"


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


class Arm(BaseModel):
    """One run of the user's task: unsteered, under a vector at a multiple of its strength, or with an instruction.

    Attributes:
        vector: `steering` for the user's own, or a control's name.
    """

    model_config = ConfigDict(frozen=True)

    vector: str | None = None
    multiple: float = 0
    instruction: str | None = None

    @property
    def name(self) -> str:
        if self.vector:
            return f"{self.vector}@{self.multiple:g}"
        return f"instruction: {self.instruction}" if self.instruction else "unsteered"


class Design(BaseModel):
    """An experiment's account of its arms.

    Attributes:
        strength: That of the user's steering, which `multiples` scale.
        controls: The names of the control vectors; `notes` say why any was left out.
    """

    format_version: int = FORMAT_VERSION
    injection: list[dict[str, Any]]
    strength: float
    multiples: list[float]
    controls: list[str]
    instructions: list[str]
    notes: list[str]

    def arms(self, *vectors: str) -> list[Arm]:
        return [Arm(vector=vector, multiple=multiple) for vector in vectors for multiple in self.multiples]

    @property
    def own_arms(self) -> list[Arm]:
        """All but the controls'."""
        return [Arm(), *self.arms(OWN_VECTOR), *(Arm(instruction=text) for text in self.instructions)]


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
