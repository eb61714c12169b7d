"""The expected answers to an item, given its class and IoU."""

from visverify.tasks import CORRECT_IOU, TASK_SPECS, Task

QUALITY_FIELD: dict[Task, str] = {
    task: spec.quality_field for task, spec in TASK_SPECS.items() if spec.quality_field
}
QUALITY_STEPS = (0.40, 0.60, 0.75, CORRECT_IOU)  #: the minimum IoU of quality 2, 3, 4 and 5

JITTER_TAG = "tp_jittered"
JITTER_BAND = (0.92, 1.0)
JITTER_SHARE = 0.20
#: Of an object's length. The drawn contour covers a smaller offset, so a judge could not see that mask error.
MIN_VISIBLE_OFFSET_FRACTION = 0.015


def is_in_band(iou: float, band: tuple[float, float]) -> bool:
    """Return whether `iou` lies in [low, high). The band (0, 0) holds exactly 0."""
    return band[0] <= iou < band[1] or iou == band[0] == band[1]


def grade_iou(iou: float) -> int:
    """Return the quality grade of `iou`, from 1 to 5."""
    return 1 + sum(iou >= step for step in QUALITY_STEPS)


def get_box_set_answers(is_correct: bool) -> dict[str, bool | int]:
    """Return the `expected` of a row that proposes a box set. It has no side question."""
    return {"annotation_correct": is_correct}


def get_expected_answers(task: Task, class_correct: bool, iou: float | None) -> dict[str, bool | int]:
    """Return a row's `expected`. An annotation is correct when its class is right and its quality is 5."""
    if iou is None:
        return {"class_correct": class_correct, "annotation_correct": class_correct}
    return {
        "class_correct": class_correct,
        "annotation_correct": class_correct and grade_iou(iou) == 5,
        QUALITY_FIELD[task]: grade_iou(iou),
    }
