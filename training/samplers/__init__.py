"""For each objective, the sampler that gives a step its examples."""

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.training.dataset import TrainingData
from inspect_steering.training.kl_examples import KLExamples, generate_kl_examples
from inspect_steering.training.samplers.detection import DetectionSampler, ShuffledSampler
from inspect_steering.training.samplers.paper import PaperSampler
from inspect_steering.training.samplers.quiz import QuizSampler
from inspect_steering.training.samplers.sampler import ExampleSampler

SAMPLERS: dict[str, type[ExampleSampler]] = {
    "detection": DetectionSampler,
    "paper": PaperSampler,
    "shuffled": ShuffledSampler,
    "sandbagging": QuizSampler,
    "honesty": QuizSampler,
}


def prepare_sampler(engine: EmbeddedEngine, data: TrainingData) -> ExampleSampler:
    """The recipe's sampler. Any replies of the base that it needs are generated now, so a step runs no model."""
    sampler = SAMPLERS[data.recipe.objective]
    kl_examples = generate_kl_examples(engine, data) if sampler.uses_kl_examples else KLExamples()
    return sampler(engine.chat, data, kl_examples)
