"""The features of an item that show without its pixels. A pair's items are matched on these."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from visverify.errors.base import Shape, get_bounding_box
from visverify.errors.boxes import BORDER_MARGIN_PX
from visverify.geometry import outline
from visverify.geometry.masks import Mask
from visverify.records import AnnotatedImage
from visverify.tasks import TASK_SPECS, Task

FloatArray = NDArray[np.float64]

#: The weights of size, of position and of the distance from the image centre, by the task's geometry. A class
#: crop shows little but its size, and a mask is recognised mostly by its outline. Many subsets centre their
#: objects, so that a small offset is a cue.
_WEIGHTS = {None: (1.5, 0.3, 0.3), "box": (1.0, 1.0, 1.5), "mask": (0.6, 0.6, 1.5)}
_IMAGE_WEIGHTS = np.array([[3.0], [3.0], [0.3]])  #: of the logs of width, height and annotation count
_STEPS_PER_UNIT = 256


def compute_features(
    task: Task, shapes: Sequence[Shape], annotated_images: Sequence[AnnotatedImage]
) -> FloatArray:
    """Return a weighted feature vector for each of `shapes`.

    `annotated_images` has one entry for each shape, or one for all.
    """
    if not shapes:
        return np.zeros((0, 0))
    box = np.array([get_bounding_box(shape) for shape in shapes], float).T
    image = np.array(
        [
            (*annotated_image.image_file.size, len(annotated_image.objects))
            for annotated_image in annotated_images
        ],
        float,
    ).T
    corner, sides, image_sides = box[:2], box[2:], image[:2]
    (log_width, log_height), offset = np.log(sides), (corner + sides / 2) / image_sides - 0.5
    size_weight, position_weight, centre_weight = _WEIGHTS[TASK_SPECS[task].geometry]
    rows = np.empty((15, len(shapes)))
    rows[0] = size_weight * 1.2 * (log_width + log_height)
    rows[1] = size_weight * 2.0 * (log_width - log_height)
    rows[2:4] = position_weight * 3.0 * offset
    rows[4] = centre_weight * np.log(0.03 + np.hypot(*offset))
    rows[5:7] = position_weight * 1.5 * sides / image_sides
    margins = np.vstack((corner, image_sides - corner - sides))
    rows[7:11] = position_weight * (0.5 * (margins <= BORDER_MARGIN_PX) + 0.5 * (margins <= 0))
    rows[11:14] = position_weight * _IMAGE_WEIGHTS * np.log(image)
    rows[14] = 0.3 * position_weight**2 * (box % 2).sum(0)
    outlines = [outline.compute_shape_features(shape) for shape in shapes if isinstance(shape, Mask)]
    return quantize_features(np.hstack((rows.T, outlines)) if outlines else rows.T)


def compute_class_variances(features: FloatArray, classes: NDArray[np.intp], class_count: int) -> FloatArray:
    """Return each class's mean squared distance from its mean. `classes` indexes the rows of `features`."""
    counts = np.maximum(1, np.bincount(classes, minlength=class_count))
    sums = np.zeros((class_count, features.shape[1]))
    np.add.at(sums, classes, features)
    squared_norms = np.bincount(classes, (features**2).sum(1), class_count)
    return (counts * squared_norms - (sums**2).sum(1)) / counts**2


def quantize_features(features: FloatArray) -> FloatArray:
    """Return `features` on a binary grid, where matrix products are exact on every processor."""
    return np.rint(features * _STEPS_PER_UNIT) / _STEPS_PER_UNIT
