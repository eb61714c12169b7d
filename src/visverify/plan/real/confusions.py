"""The overlapping classes that a review told apart, such as cup and bowl."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from visverify.classes import Classes
from visverify.comparison import ONLY_IN_ORIGINAL
from visverify.geometry import boxes
from visverify.records import AnnotatedImage, LabelledObject

_MIN_PART_COVERAGE = 0.5  #: of a box. Lower values also leave out objects that are only adjacent.


def find_confused_names(images: Iterable[AnnotatedImage], classes: Classes) -> dict[str, list[str]]:
    """Return, by class name, the related names that the review of `images` changed it to or from."""
    confused_names = defaultdict(set)
    for image in images:
        for annotation in image.objects:
            for original_label in filter(None, (result.label for result in annotation.comparisons)):
                original, corrected = (
                    classes.rows[annotation.subset, label].name
                    for label in (original_label, annotation.label)
                )
                if original in classes.related(corrected):
                    confused_names[original].add(corrected)
                    confused_names[corrected].add(original)
    return {name: sorted(others) for name, others in confused_names.items()}


def may_be_part(
    image: AnnotatedImage, annotation: LabelledObject, confused_names: Collection[str], classes: Classes
) -> bool:
    """Return whether `annotation` lies mostly inside an object whose class is among `confused_names`.

    It may then be a second, wrong label that the review missed, such as `sandwich` on a hot dog's bun.
    """
    return bool(confused_names) and any(
        (row := classes.rows.get((other.subset, other.label)))
        and row.name in confused_names
        and boxes.compute_coverage(annotation.box, other.box) >= _MIN_PART_COVERAGE
        for other in image.objects
        if other.unfit != ONLY_IN_ORIGINAL
    )


def add_contrast(description: str, confused_names: Collection[str]) -> str:
    """Return the `description` of a class, extended to rule out `confused_names`.

    A soup cup is a cup in plain English, so a judge must be told that the export counts it as a bowl.
    """
    alternatives = " or ".join(f'"{name}"' for name in sorted(confused_names))
    return f"{description.removesuffix('.')}, as opposed to {alternatives}" if alternatives else description
