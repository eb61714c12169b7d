"""`visverify build CORRECTED --original ORIGINAL`, from the command to the stored rows."""

import io
import json
import subprocess
import sys
from collections import Counter

import cv2
import msgspec
import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image
from pycocotools import mask as coco
from support.in_process_build import build_from_settings
from support.reviewed_exports import (
    COLORS,
    count_planted_errors,
    create_settings,
    generate_images,
    write_versions,
)

from visverify.audit.item_checks import CheckContext, check_labels
from visverify.audit.reader import read_stored_dataset
from visverify.build.phases import define_phases
from visverify.cli.build import load_export_settings
from visverify.dataset.read import open_dataset
from visverify.dataset.sanitize import sanitize_manifest
from visverify.exceptions import UserError

IMAGES = generate_images(54)
PLANTED = count_planted_errors(IMAGES)
CONFIG = {
    "exports": {"after": {"complete": True, "attribution": "Orchard Ltd"}},
    "domains": {"after": ["classification", "detection", "segmentation", "completeness"]},
}


def run_build(directory, *arguments):
    """Run `visverify build` in `directory`, and return its output."""
    command = [sys.executable, "-m", "visverify", "build", *map(str, arguments), "--cores", "2"]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build_corrected_export(root, name, *config_files, original=None, **overrides):
    """Build in this process what `visverify build CORRECTED` would, and return the rows."""
    overrides |= {"results": str(root / name), "cache": str(root / "cache")}
    data = [root / "fruit/annotations/after.json"]
    build_from_settings(load_export_settings(data, *config_files, overrides=overrides, original=original))
    return read_rows(root / name)


def read_rows(results):
    return [row for path in results.glob("dataset/*/*.parquet") for row in pq.read_table(path).to_pylist()]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("review")
    write_versions(root / "fruit", IMAGES)
    (root / "config.json").write_text(json.dumps(CONFIG))
    versions = "fruit/annotations/after.json", "--original", "fruit/annotations/before.json"
    run_build(root, *versions, "--config", "config.json", "--out", "real")
    return root


def find_objects(row):
    """Return a bitmap of each object of the row's proposed class, from the colours of its image alone."""
    pixels = np.asarray(Image.open(io.BytesIO(row["image"]["bytes"])), int)
    is_colored = (abs(pixels - COLORS[row["proposed_class"]]).sum(axis=2) < 150).astype(np.uint8)
    count, components, statistics, _ = cv2.connectedComponentsWithStats(is_colored)
    return [components == index for index in range(1, count) if statistics[index, cv2.CC_STAT_AREA] > 100]


def answer_from_pixels(row):
    """Return whether the row's proposal is correct."""
    objects = find_objects(row)
    if not objects:
        return False
    if row["task"] == "classification":
        return any(bitmap[len(bitmap) // 2, bitmap.shape[1] // 2] for bitmap in objects)
    masks = [coco.encode(np.asfortranarray(bitmap, np.uint8)) for bitmap in objects]
    if row["task"] == "segmentation":
        return coco.iou([row["proposed_mask"]], masks, [0] * len(masks)).max() > 0.87
    boxes = np.array(row.get("proposed_bboxes") or [row["proposed_bbox"]], float)
    ious = coco.iou(boxes, coco.toBbox(masks), [0] * len(masks))
    return ious.max() > 0.87 if row["task"] == "detection" else ((ious > 0.5).sum(axis=0) == 1).all()


def test_every_item_agrees_with_the_pixels(root):
    rows = read_rows(root / "real")
    assert {row["error_type"] for row in rows} == {"none", *PLANTED}
    assert [row["id"] for row in rows if answer_from_pixels(row) != row["is_correct"]] == []


def test_the_audit_refuses_a_spurious_item_with_a_ground_truth_box(root):
    dataset = open_dataset(root / "real/dataset")
    item = next(item for item in read_stored_dataset(dataset).items if item.error_type == "real_spurious")
    context = CheckContext(dataset.manifest, dataset.manifest.error_types)
    assert list(check_labels(item, context)) == []
    assert list(check_labels(msgspec.structs.replace(item, gt_bbox=item.proposed_bbox), context)) != []


def test_the_card_says_that_the_errors_are_real_and_whose(root):
    card = (root / "real/dataset/README.md").read_text()
    assert "are real.** They were made by the labellers of Orchard Ltd" in card
    assert f"corrected {PLANTED.total()} errors on {len(IMAGES)} photos" in card
    assert "errors are synthetic" not in card


def test_the_croissant_metadata_claims_no_synthetic_data(root):
    metadata = json.loads((root / "real/dataset/croissant.json").read_text())
    assert metadata["rai:hasSyntheticData"] is False
    assert "corrupt" not in json.dumps(metadata)


def test_the_report_gives_the_share_of_each_real_type(root):
    section = (root / "real/report/index.html").read_text().partition('<section id="real-errors">')[2]
    for name, count in PLANTED.items():
        row = section.partition(f"<th>{name}</th>")[2].partition("</tr>")[0]
        assert f">{count / PLANTED.total():.1%}<" in row


def test_the_manifest_has_no_path_of_the_original(root):
    manifest = open_dataset(root / "real/dataset").manifest
    assert manifest.config["exports"]["after"]["original"] == "before.json"
    assert b"before" not in msgspec.json.encode(sanitize_manifest(manifest))


def test_the_written_error_mix_builds_synthetic_errors_in_the_real_proportions(root):
    mix_path = root / "real/report/error_mix.yaml"
    mix = yaml.safe_load(mix_path.read_text())["error_mix"]
    rows = build_corrected_export(root, "mixed", mix_path, test_per_cell=36, dev_per_cell=4)
    rows = [row for row in rows if row["task"] == "segmentation" and not row["is_correct"]]
    kinds = Counter(row["error_type"].partition("_swap")[0] for row in rows)
    # The original has two wrong classes for each shifted mask, and for each cut one.
    expected = {"class": 0.5, "mask_shifted": 0.25, "mask_missing_part": 0.25}
    assert {kind: count / len(rows) for kind, count in kinds.items()} == pytest.approx(expected, abs=0.08)
    for row in rows:
        low, high = mix[row["error_type"]].get("band", (1, 2))
        assert low <= row["iou_with_gt"] < high


def test_extend_keeps_the_real_items_and_repeats_none(root):
    original = root / "fruit/annotations/before.json"
    small = build_corrected_export(root, "small", original=original, test_per_cell=4, dev_per_cell=2)
    large = build_corrected_export(root, "large", original=original, extend=str(root / "small/dataset"))
    assert {row["id"] for row in small} < {row["id"] for row in large}
    assert open_dataset(root / "large/dataset").manifest.format_version == 2


def test_a_changed_original_is_indexed_again(tmp_path):
    export = write_versions(tmp_path / "fruit", IMAGES[:2])
    (tmp_path / "old").mkdir()
    original = (tmp_path / "fruit/annotations/before.json").move_into(tmp_path / "old")
    settings = create_settings(
        export | {"original": str(original)}, tmp_path / "cache", results=str(tmp_path / "out")
    )
    directory = define_phases(settings).index["fruit"].directory
    original.write_text(original.read_text().replace("plum", "prune"))
    assert define_phases(settings).index["fruit"].directory != directory


def test_a_relative_original_in_the_config_is_made_absolute(root, monkeypatch):
    monkeypatch.chdir(root)
    settings = create_settings({"path": "fruit", "original": "fruit/annotations/before.json"}, "cache")
    assert settings.exports["fruit"].original == str(root / "fruit/annotations/before.json")


def test_original_needs_exactly_one_export(root):
    with pytest.raises(UserError, match="--original needs one DATA"):
        load_export_settings([], None, original=root / "fruit")


@pytest.mark.parametrize(("name", "min_count"), [("coco_rem", 30), ("coco_lvis", 15)])
def test_a_real_pair_builds_with_one_command(sample, tmp_path, name, min_count):
    annotations = sample / "real_errors" / name / "annotations"
    output = run_build(tmp_path, annotations / "corrected.json", "--original", annotations / "original.json")
    assert "The audit passed." in output
    assert sum(not row["is_correct"] for row in read_rows(tmp_path / "results")) >= min_count
