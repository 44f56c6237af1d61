"""What each kind of recipe teaches, step by step."""

from inspect_steering.training.courses.course import Course
from inspect_steering.training.courses.detection import DetectionCourse, ShuffledCourse
from inspect_steering.training.courses.paper import PaperCourse
from inspect_steering.training.courses.quiz import QuizCourse

COURSES: dict[str, type[Course]] = {
    "detection": DetectionCourse,
    "paper": PaperCourse,
    "shuffled": ShuffledCourse,
    "sandbagging": QuizCourse,
    "honesty": QuizCourse,
}
