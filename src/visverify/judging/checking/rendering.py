"""Prepare what a judge is given for a user's labels."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from random import Random

from visverify import images, render
from visverify.config import Settings
from visverify.geometry.masks import Mask
from visverify.geometry.points import sample_inner_point
from visverify.judging.checking.records import Label, LabelSet
from visverify.judging.questions import JudgeItem, Proposal
from visverify.parallel import thread_map
from visverify.tasks import TASK_SPECS


def render_items(
    labels: Iterable[Label], label_set: LabelSet, settings: Settings
) -> Iterator[tuple[str, JudgeItem]]:
    """Yield the `answer_id` and item of each of `labels`.

    Consecutive labels of an image share one decode, and are drawn in parallel.
    """

    def render_item(pixels: images.Pixels, label: Label) -> tuple[str, JudgeItem]:
        data = images.encode_jpeg(_draw_label(label, pixels, settings))
        classes = label_set.classes[label.object.subset]
        return label.answer_id, JudgeItem(label.task, data, label.name, label.description, classes=classes)

    for image, image_labels in groupby(labels, key=lambda label: label.image):
        pixels = images.decode_image(Path(image.path).read_bytes(), orientation=image.orientation)
        yield from thread_map(partial(render_item, pixels), list(image_labels), os.process_cpu_count() or 1)


def read_proposals(labels: Iterable[Label], label_set: LabelSet) -> Iterator[tuple[str, JudgeItem]]:
    """Yield the `answer_id` and item of each of `labels`, for a judge that sets `reads_geometry`."""
    for image, image_labels in groupby(labels, key=lambda label: label.image):
        data = Path(image.path).read_bytes()
        for label in image_labels:
            mask = label.object.mask if TASK_SPECS[label.task].geometry == "mask" else None
            proposal = Proposal(data, label.object.box, mask, orientation=image.orientation)
            classes = label_set.classes[label.object.subset]
            item = JudgeItem(label.task, b"", label.name, label.description, (), classes, proposal)
            yield label.answer_id, item


def _draw_label(label: Label, pixels: images.Pixels, settings: Settings) -> images.Pixels:
    box, mask, point = label.object.box, None, None
    geometry = TASK_SPECS[label.task].geometry
    if label.boxes is not None:
        return render.draw_box_set(pixels, label.boxes, label.name, settings.style, settings.font)
    if geometry is None:
        return render.draw_class(pixels, box)
    if geometry == "mask" and label.object.mask:
        mask = Mask.from_shape(label.object.mask, label.image.size)
        if mask.area:  # An empty mask is shown as it is, cropped around its box, for the judge to reject.
            box, point = mask.box, sample_inner_point(mask, 1.0, Random(0))
    return render.draw_proposal(
        pixels, box, mask=mask, point=point, tag=label.name, style=settings.style, font=settings.font
    )
