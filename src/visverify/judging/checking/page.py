"""Write the page on which a reviewer decides about the labels that `check` ranked."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from visverify import files, images, pages
from visverify.geometry import boxes, shapes
from visverify.judging.checking.coco import COCO_FILE
from visverify.judging.checking.findings import TABLE_FILE, Finding, format_row
from visverify.judging.checking.records import Label, LabelSet
from visverify.pages.viewer import Mark, Viewer, ViewerItem, ViewerShape, write_image, write_viewer
from visverify.parallel import thread_map

PAGE_FILE = "index.html"
CAVEAT = (
    "Only the labels that exist were checked: an object that has no label goes unnoticed. "
    "--task completeness looks for those."
)
BOX_SET_CAVEAT = (
    "Each label here is all boxes of one class on one image. A rejection suggests a missing, duplicate, "
    "merged or spurious box; how tightly the boxes fit was not checked."
)
DECISION_COLUMNS = ["id", "file", "annotation", "class", "x", "y", "width", "height", "score", "verdict"]

# An image is downscaled only as far as these allow. Larger values show more detail, but take more disk space.
MIN_IMAGE_SIDE = 1024  #: of the long side
MIN_LABEL_SIDE = 128  #: the square root of the area of the image's smallest label
JPEG_QUALITY = 85


def write_page(
    output_directory: Path, findings: Sequence[Finding], label_set: LabelSet, judge_name: str
) -> None:
    """Write the page and its assets. Its viewer has those of `findings` that were not skipped, in order."""
    shown = [finding for finding in findings if finding.verdict or finding.is_unanswered]
    urls = _write_images(output_directory, [finding.label for finding in shown])
    viewer = Viewer(
        facets={"verdict": "Verdict", "class": "Class"},
        wrong_label="Flagged only",
        proposal_label="Label",
        marks=[Mark("wrong", "Wrong", "x"), Mark("fine", "Fine", "f", tone="good")],
        storage_key="check",  # Label ids depend on the image's content, so exports can share one key.
        csv_columns=DECISION_COLUMNS,
    )
    items = [_create_item(finding, rank, urls[finding.label.file]) for rank, finding in enumerate(shown, 1)]
    verdicts = Counter(item.facets["verdict"] for item in items)
    html = pages.render_template(
        Path(__file__).with_name("index.html"),
        judge_name=judge_name,
        export_names=list(label_set.classes),
        caveat=get_caveat(label_set),
        file_names=list_table_files(label_set),
        verdicts=verdicts,
        defects=describe_defects(verdicts),
        outside_limit_count=sum(finding.label.needs_judge for finding in findings[len(shown) :]),
        unchecked_counts=label_set.unchecked_counts.most_common(),
        warnings=label_set.warnings,
        viewer=write_viewer(output_directory, viewer, items),
    )
    files.write_file(output_directory / PAGE_FILE, html)


def get_caveat(label_set: LabelSet) -> str:
    """Return what a check of `label_set` cannot find."""
    return BOX_SET_CAVEAT if label_set.has_box_sets else CAVEAT


def list_table_files(label_set: LabelSet) -> list[str]:
    """Return the names of the files that a check of `label_set` writes beside the page."""
    return [TABLE_FILE] if label_set.has_box_sets else [TABLE_FILE, COCO_FILE]


def describe_defects(counts: Counter[str]) -> str:
    """Return a phrase for the `duplicate` and `conflict` entries of `counts`; empty if both are 0."""
    phrases = {
        "duplicate": "exact duplicate" + "s" * (counts["duplicate"] > 1),
        "conflict": "labels that share a shape but not a class",
    }
    return ", and ".join(
        f"{counts[defect]:,} {phrase}" for defect, phrase in phrases.items() if counts[defect]
    )


def _write_images(output_directory: Path, labels: Sequence[Label]) -> dict[str, str]:
    """Write a copy of each image of `labels`, and return the URLs by `Label.file`."""
    labels_by_file = defaultdict(list)
    for label in labels:
        labels_by_file[label.file].append(label)
    copies = thread_map(
        partial(_write_copy, output_directory),
        list(labels_by_file.values()),
        os.process_cpu_count() or 1,
        "copying images",
    )
    return dict(zip(labels_by_file, copies, strict=True))


def _write_copy(output_directory: Path, labels: Sequence[Label]) -> str:
    image = labels[0].image
    smallest_side = math.sqrt(min(boxes.compute_area(label.object.box) for label in labels))
    max_side = max(MIN_IMAGE_SIDE, round(max(image.size) * MIN_LABEL_SIDE / smallest_side))
    pixels = images.decode_image(
        Path(image.path).read_bytes(), images.fit_size(image.size, max_side), image.orientation
    )
    return write_image(output_directory, images.encode_jpeg(pixels, JPEG_QUALITY))


def _create_item(finding: Finding, rank: int, image_url: str) -> ViewerItem:
    label, row = finding.label, format_row(finding)
    verdict = finding.verdict or "unanswered"
    shape = label.object.mask if label.task != "detection" else None
    counts = shapes.encode_mask(shape, label.image.size).counts if shape else None
    remarks = [
        finding.note,
        f"quality {finding.quality} of 5" if finding.quality else "",
        "class rejected" if finding.class_correct is False else "",
    ]
    return ViewerItem(
        id=label.id,
        image=image_url,
        size=label.image.size,
        proposal=ViewerShape(label.object.label, label.exact_box, counts, label.boxes),
        title=f"{rank}. {verdict}"
        + ("" if label.defect or finding.score is None else f" {finding.score:.3f}"),
        tone="" if finding.is_unanswered else "good" if verdict == "accept" else "bad",
        subtitle=", ".join(filter(None, remarks)),
        footer=f"#{label.annotation_id}" if label.boxes is None else label.file,
        is_wrong=finding.verdict not in ("accept", ""),
        facets={"verdict": verdict, "class": label.object.label},
        keywords=[label.file],
        details={
            "File": label.file,
            "Annotation": label.annotation_id,
            "Box": ", ".join(f"{name} {row[name]}" for name in ("x", "y", "width", "height")),
            "Id": label.id,
        },
        record=[row[column] for column in DECISION_COLUMNS],
    )
