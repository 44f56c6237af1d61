"""What `steering_damage` gives the report."""

from inspect_steering.evals.damage.finding import finding
from inspect_steering.evals.damage.measures import measure
from inspect_steering.evals.damage.report import sections
from inspect_steering.results.parts import TaskParts

PARTS = TaskParts(measure, sections, finding, columns=["divergence", "fluency", "repetition", "correct"])
