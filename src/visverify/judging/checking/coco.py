"""Write the checked labels as COCO JSON, for annotation tools."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from pycocotools import mask as coco_mask

from visverify import files
from visverify.geometry import shapes
from visverify.judging.checking.findings import Finding
from visverify.records import Polygons
from visverify.sources.exports.remedies import RLE_CROWD

COCO_FILE = "annotations.coco.json"


def write_coco(output_directory: Path, findings: Sequence[Finding]) -> None:
    """Write the labels of `findings` with their scores. An annotation's `id` is its 1-based rank."""
    sizes = dict(sorted((finding.label.file, finding.label.image.size) for finding in findings))
    image_ids = {file: id for id, file in enumerate(sizes, 1)}
    class_names = sorted({finding.label.object.label for finding in findings})
    category_ids = {name: id for id, name in enumerate(class_names, 1)}
    document = {
        "info": {"description": "Labels scored by visverify check"},
        "licenses": [],
        "images": [
            {"id": image_ids[file], "file_name": file, "width": width, "height": height}
            for file, (width, height) in sizes.items()
        ],
        "categories": [{"id": id, "name": name, "supercategory": ""} for name, id in category_ids.items()],
        "annotations": [
            {
                "id": rank,
                "image_id": image_ids[finding.label.file],
                "category_id": category_ids[finding.label.object.label],
                **_format_geometry(finding),
                **_format_result(finding),
            }
            for rank, finding in enumerate(findings, 1)
        ],
    }
    files.write_file(output_directory / COCO_FILE, msgspec.json.encode(document))


def _format_geometry(finding: Finding) -> dict[str, Any]:
    label, mask = finding.label, finding.label.object.mask
    segmentation: object = []
    if isinstance(mask, Polygons):
        segmentation = shapes.list_coordinates(mask)
    elif mask:
        segmentation = shapes.to_coco(mask)
    return {
        "bbox": label.exact_box,
        "segmentation": segmentation,
        "area": int(coco_mask.area(shapes.to_coco(shapes.encode_mask(mask, label.image.size))))
        if mask
        else label.exact_box[2] * label.exact_box[3],
        "iscrowd": int(label.object.unfit in ("crowd", RLE_CROWD)),
    }


def _format_result(finding: Finding) -> dict[str, Any]:
    fields = {
        "visverify_score": finding.score,
        "visverify_verdict": finding.verdict or None,
        "visverify_id": finding.label.id,
    }
    # CVAT reads custom fields only from `attributes`.
    return fields | {"attributes": {name: value for name, value in fields.items() if value is not None}}
