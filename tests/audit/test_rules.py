import copy
import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from support.hub import Repo, hub  # noqa: F401
from support.rows import HEIGHT, WIDTH, encode_rle, make_image, make_rows, write_dataset

from visverify.audit import reader
from visverify.audit.rules import check_rules, require_passed_checks
from visverify.audit.runner import audit_dataset
from visverify.cli import main
from visverify.dataset.read import open_dataset
from visverify.exceptions import UserError
from visverify.manifest import Parent, RaisedCap

VALID_ROWS = make_rows(pairs=14)
NON_CARD_COLUMNS = ["photo_id", "group_id", "pair_id", "license", "attribution", "target_point"]


@pytest.fixture
def rows():
    return copy.deepcopy(VALID_ROWS)


def find_row(rows, **columns):
    return next(row for row in rows if columns.items() <= row.items())


def get_faults(directory):
    """Return the faults of each broken check, as text."""
    return {c.name: "\n".join(map(str, c.faults)) for c in check_rules(open_dataset(directory)) if c.faults}


def encode_image(format="JPEG", **options):
    buffer = io.BytesIO()
    Image.new("RGB", (300, 300)).save(buffer, format, **options)
    return {"bytes": buffer.getvalue(), "path": None}


def make_exif():
    tags = Image.Exif()
    tags[0x0112] = 6
    return tags


def make_png_xmp():
    info = PngInfo()
    info.add_itxt("XML:com.adobe.xmp", "<x:xmpmeta/>")
    return info


def test_a_valid_dataset_passes_every_check(tmp_path, rows):
    checks = check_rules(open_dataset(write_dataset(tmp_path, rows)))
    assert {check.status for check in checks} == {"passed"}


CLASSIFIED, BOXED, MASKED = (
    {"task": task, "error_type": "class_swap_random"}
    for task in ("classification", "detection", "segmentation")
)
BOX_OFF, BOTH = {"error_type": "box_off"}, {"error_type": "class_and_box"}
JITTERED = {"task": "detection", "tags": ["tp_jittered"]}
SHIFTED = {"error_type": "mask_shifted"}
SQUARE = [0, 0, 100, 100]


def make_box_columns(iou, quality):
    """A detection row's columns for this IoU, consistent with one another."""
    return lambda row: {
        "gt_bbox": SQUARE,
        "proposed_bbox": [0, 0, 100, round(100 * iou)],
        "iou_with_gt": iou,
        "expected": row["expected"] | {"box_quality": quality},
    }


@pytest.mark.parametrize(
    ("selector", "change", "check", "problem"),
    [
        (BOX_OFF, make_box_columns(0.75, 4), "labels", "outside the band of `box_off`"),  # The top is open.
        (BOX_OFF, make_box_columns(0.49, 2), "labels", "outside the band of `box_off`"),
        ({"error_type": "box_background"}, make_box_columns(0.01, 1), "labels", "outside the band"),
        (
            BOTH,
            make_box_columns(0.3, 1),
            "labels",
            "outside the band of `box_off`",
        ),  # inside that of `class_and_box`
        (JITTERED, make_box_columns(0.91, 5), "labels", "outside the band of `tp_jittered`"),
        (JITTERED, make_box_columns(1, 5), "labels", "outside the band of `tp_jittered`"),
        (JITTERED, {"tags": []}, "labels", "is not the ground truth"),
        (BOXED, make_box_columns(0.99, 5), "labels", "is not the ground truth"),
        (BOX_OFF, {"tags": ["tp_jittered"]}, "labels", "cannot be jittered"),
        (BOX_OFF, {"tags": ["cross_subset"]}, "labels", "class is not swapped"),
        (BOTH, {"tags": ["box_off"]}, "labels", "`tags`"),
        (BOTH, {"tags": ["class_swap_cross_domain", "box_off"]}, "labels", "`tags`"),
        (BOX_OFF, {"severity": "easy"}, "labels", "`severity`"),
        (BOX_OFF, lambda row: {"iou_with_gt": row["iou_with_gt"] + 1e-4}, "labels", "`iou_with_gt`"),
        (BOX_OFF, {"iou_with_gt": float("nan")}, "labels", "`iou_with_gt`"),
        (CLASSIFIED, {"iou_with_gt": 1.0}, "labels", "`iou_with_gt`"),
        (SHIFTED, lambda row: {"expected": row["expected"] | {"mask_quality": 1}}, "labels", "`expected`"),
        (BOXED, lambda row: {"proposed_class": row["gt_class"]}, "labels", "the classes agree"),
        (BOX_OFF, {"proposed_class": "yak"}, "labels", "the classes differ"),
        (BOX_OFF, {"error_type": "mask_shifted"}, "labels", "not an error type of detection"),
        (BOX_OFF, {"attribution": " "}, "licenses", "no attribution"),
        (BOX_OFF, {"license": None}, "licenses", "no licence"),
        (BOX_OFF, {"license": "unknown"}, "licenses", "not permitted"),
        (BOX_OFF, {"license": "CC-BY-NC-2.0"}, "licenses", "not permitted"),
        (CLASSIFIED, {"image": encode_image(exif=make_exif())}, "metadata", "`image`"),
        (CLASSIFIED, {"judge_image": encode_image(xmp=b"<x:xmpmeta/>")}, "metadata", "`judge_image`"),
        (CLASSIFIED, {"image": encode_image("PNG", exif=make_exif())}, "metadata", "`image`"),
        (CLASSIFIED, {"image": encode_image("PNG", pnginfo=make_png_xmp())}, "metadata", "`image`"),
        (BOXED, dict.fromkeys(["proposed_bbox", "gt_bbox"], (0.5, 0, 9, 9)), "geometry", "non-integer"),
        (
            BOXED,
            dict.fromkeys(["proposed_bbox", "gt_bbox"], (WIDTH - 8, 0, 9, 9)),
            "geometry",
            "outside the image",
        ),
        (MASKED, {"proposed_bbox": SQUARE}, "geometry", "not the bounds"),
        (CLASSIFIED, {"gt_bbox": SQUARE}, "geometry", "has a box"),
        (BOXED, {"judge_image": {"bytes": make_image((279, 400))}}, "picture_sizes", "`judge_image`"),
        (BOXED, {"judge_image": {"bytes": make_image((400, 1025))}}, "picture_sizes", "`judge_image`"),
        (CLASSIFIED, {"image": {"bytes": make_image((1025, 40))}}, "picture_sizes", "`image`"),
        (MASKED, {"target_point": None}, "target_points", "has no `target_point`"),
        (MASKED, {"target_point": [WIDTH - 1, HEIGHT - 1]}, "target_points", "outside the ground-truth mask"),
        (
            SHIFTED,
            lambda row: {"target_point": [sum(row["gt_bbox"][::2]) - 2, row["target_point"][1]]},
            "target_points",
            "outside the proposed mask",
        ),
        (
            CLASSIFIED,
            lambda row: {"choice_options": [row["gt_class"], "a", "b"]},
            "choices",
            "3 options, not 4",
        ),
        (CLASSIFIED, lambda row: {"choice_options": [row["gt_class"], *"aab"]}, "choices", "repeated"),
        (CLASSIFIED, lambda row: {"choice_answer": row["proposed_class"]}, "choices", "`choice_answer`"),
        (CLASSIFIED, {"choice_options": list("abcd")}, "choices", "`choice_answer`"),
        (BOXED, {"group_id": None}, "rows", "`group_id`"),
    ],
)
def test_one_bad_item_is_named_under_its_check_alone(tmp_path, rows, selector, change, check, problem):
    row = find_row(rows, **selector)
    row |= change(row) if callable(change) else change
    faults = get_faults(write_dataset(tmp_path, rows))
    assert list(faults) == [check]
    assert problem in faults[check]
    assert row["id"] in faults[check]


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({"gt_mask": {"size": [HEIGHT, WIDTH], "counts": "12"}}, "geometry"),  # would hang pycocotools
        ({"proposed_mask": encode_rle(np.ones((WIDTH, HEIGHT)))}, "geometry"),
        ({"proposed_mask": encode_rle(np.zeros((HEIGHT, WIDTH)))}, "geometry"),
        ({"proposed_mask": None}, "geometry"),
        ({"proposed_bbox": [float("nan"), 0, 0, float("inf")]}, "geometry"),
        ({"target_point": [float("nan"), float("inf")]}, "target_points"),
        ({"is_correct": True}, "labels"),
        ({"gt_bbox": [1, 2, 3]}, "rows"),
        ({"proposed_class": None}, "rows"),
        ({"image": None}, "rows"),
        ({"image": {"bytes": make_image()[:40]}}, "rows"),
        ({"judge_image": {"bytes": b"text"}}, "rows"),
    ],
)
def test_a_malformed_row_is_a_finding_and_no_crash(tmp_path, change, check):
    rows = make_rows(pairs=18, tasks=["segmentation"])  # enough for the probe to meet it too
    row = find_row(rows, **SHIFTED)
    row |= change
    audit, _ = audit_dataset(open_dataset(write_dataset(tmp_path, rows)))
    assert row["id"] in str(next(c for c in audit.checks if c.name == check).faults[0])
    assert not audit.ok
    assert "segmentation" in audit.blind.tasks


def test_balance_is_kept_in_each_split(tmp_path, rows):
    find_row(rows, task="detection", domain="street", split="test", is_correct=True)["split"] = "dev"
    faults = get_faults(write_dataset(tmp_path, rows))
    assert list(faults) == ["balance"]
    assert "detection / street / dev has 3 correct and 2 incorrect" in faults["balance"]


@pytest.mark.parametrize(
    ("shared", "items", "faults"),
    [(["photo_id"], 3, []), (["photo_id"], 4, ["reuse"]), (["photo_id", "source_id"], 2, ["reuse"])],
)
def test_photos_and_objects_are_not_overused(tmp_path, rows, shared, items, faults):
    for row in [row for row in rows if (row["task"], row["split"]) == ("detection", "test")][:items]:
        row |= dict.fromkeys(shared, "same")
    assert list(get_faults(write_dataset(tmp_path, rows))) == faults


def move_to_train(rows, **columns):
    """Move the detection items of `dev` to `train`, and return them."""
    train_rows = [row for row in rows if (row["task"], row["split"]) == ("detection", "dev")]
    for row in train_rows:
        row |= {"split": "train", **columns}
    return train_rows


@pytest.mark.parametrize("split", ["dev", "train"])
@pytest.mark.parametrize("column", ["group_id", "photo_id", "image"])
def test_nothing_crosses_splits(tmp_path, rows, column, split):
    move_to_train(rows, split=split)[0][column] = find_row(rows, task="segmentation", split="test")[column]
    faults = get_faults(write_dataset(tmp_path, rows, config={"train_items_per_photo": 20}))
    assert list(faults) == ["splits"]
    assert f"is in test and {split}" in faults["splits"]


@pytest.mark.parametrize(("limit", "expected"), [(4, []), (3, ["train_reuse"])])
def test_a_train_photo_has_the_configured_item_limit(tmp_path, rows, limit, expected):
    assert len(move_to_train(rows, photo_id="same")) == 4
    assert (
        list(get_faults(write_dataset(tmp_path, rows, config={"train_items_per_photo": limit}))) == expected
    )


@pytest.mark.parametrize(("is_same_type", "expected"), [(False, []), (True, ["train_reuse"])])
def test_a_train_object_recurs_only_with_another_error_type(tmp_path, rows, is_same_type, expected):
    for row in [row for row in move_to_train(rows) if row["is_correct"] == is_same_type]:
        row |= {"photo_id": "same", "source_id": "same#1"}
    assert list(get_faults(write_dataset(tmp_path, rows, config={"train_items_per_photo": 20}))) == expected


def test_train_items_outside_the_sample_are_checked(tmp_path, rows, monkeypatch):
    monkeypatch.setattr(reader, "TRAIN_SAMPLE_SIZE", 0)
    move_to_train(rows)[-1]["iou_with_gt"] = 0.123
    assert list(get_faults(write_dataset(tmp_path, rows, config={"train_items_per_photo": 20}))) == ["labels"]


@pytest.mark.parametrize(
    ("item_count", "cap_fields", "expected"),
    [
        (2, None, []),
        (3, None, ["class_share"]),
        (3, {"items": 3, "limit": 3, "cause": "one class"}, []),
        (4, {"items": 4, "limit": 3, "cause": "one class"}, ["class_share"]),
        (3, {"items": 3, "limit": 3}, ["class_share"]),
        (3, {"items": 3}, []),  # as version 0.1 wrote it
        (4, {"items": 3}, ["class_share"]),
    ],
)
def test_a_class_exceeds_its_share_only_up_to_a_limit_with_a_cause(
    tmp_path, item_count, cap_fields, expected
):
    rows = make_rows(pairs=20, tasks=["detection"])  # 20 items per domain
    for index, row in enumerate(row for row in rows if row["expected"]["class_correct"]):
        row["gt_class"] = row["proposed_class"] = f"class {index}"
    for row in [row for row in rows if row["is_correct"] and row["domain"] == "street"][:item_count]:
        row["gt_class"] = row["proposed_class"] = "yak"
    caps = [RaisedCap("street", "yak", share=item_count / 20, **cap_fields)] if cap_fields else []
    assert list(get_faults(write_dataset(tmp_path, rows, raised_caps=caps))) == expected


@pytest.mark.parametrize(
    ("mix", "parent", "expected"),
    [
        ({"weight": 3, "band": [0.55, 0.65]}, None, "passed"),
        ({"weight": 1, "band": [0.65, 0.75]}, None, "broken"),
        ({"weight": 0, "band": None}, None, "broken"),
        ({"weight": 0, "band": None}, Parent("old", "0" * 16), "skipped"),
    ],
)
def test_items_follow_the_error_mix_unless_inherited(tmp_path, rows, mix, parent, expected):
    write_dataset(tmp_path, rows, config={"error_mix": {"box_off": mix}}, parent=parent)
    statuses = {check.name: check.status for check in check_rules(open_dataset(tmp_path))}
    assert statuses.pop("error_mix") == expected
    assert set(statuses.values()) == {"passed"}


def test_a_retired_item_is_a_fault(tmp_path, rows):
    assert list(get_faults(write_dataset(tmp_path, rows, retired_ids=[rows[0]["id"]]))) == ["manifest"]


def test_an_export_may_have_any_licence_and_fewer_options(tmp_path, rows):
    row = find_row(rows, **CLASSIFIED)
    row |= {"source_dataset": "mine", "license": "unknown", "choice_options": [row["gt_class"], "other"]}
    assert not get_faults(write_dataset(tmp_path, rows, exports=["mine"]))


def test_a_repeated_id_is_a_fault(tmp_path, rows):
    rows[0]["id"] = rows[1]["id"]
    assert get_faults(write_dataset(tmp_path, rows)) == {"rows": f"an id is repeated: {rows[0]['id']}"}


def test_shards_are_checked_against_the_manifest(tmp_path, rows):
    write_dataset(tmp_path, rows)
    shard = {
        task: f"{task}/test-00000-of-00001.parquet"
        for task in ("classification", "detection", "segmentation")
    }
    pq.write_table(pq.read_table(tmp_path / shard["detection"])[1:], tmp_path / shard["detection"])
    (tmp_path / shard["classification"]).write_bytes(b"truncated")
    (tmp_path / shard["segmentation"]).rename(tmp_path / "segmentation/test-old.parquet")
    faults = get_faults(tmp_path)
    assert f"the checksum differs: {', '.join(shard.values())}" in faults["manifest"]
    assert f"the row count differs: {', '.join(shard.values())}" in faults["manifest"]
    assert "a shard is not listed: segmentation/test-old.parquet" in faults["manifest"]
    assert "the item count differs" in faults["manifest"]
    assert shard["classification"] in faults["rows"]
    assert shard["segmentation"] in faults["rows"]


def test_a_hub_repo_is_checked_with_one_download_of_each_shard(tmp_path, rows, hub):  # noqa: F811
    for seed, row in enumerate(rows):  # Shards must be large beside the 64 kB read for a footer.
        row["judge_image"]["bytes"] += np.random.default_rng(seed).bytes(40_000)
    directory = write_dataset(tmp_path / "dataset", rows)
    stored = {path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*.*")}
    hub.repos.setdefault("owner/bench", Repo()).add_commit(stored)
    assert not get_faults("owner/bench")
    assert hub.served_bytes < 1.2 * sum(map(len, stored.values()))

    shard = "detection/test-00000-of-00001.parquet"
    write_dataset(directory, rows[::-1])
    hub.repos["owner/bench"].add_commit(stored | {shard: (directory / shard).read_bytes()})
    assert get_faults("owner/bench") == {"manifest": f"the checksum differs: {shard}"}


def write_card_dataset(directory, rows):
    for index, row in enumerate(rows):
        row["image"] = {"bytes": make_image(seed=index, format="PNG")}
        row["gt_bbox"], row["gt_mask"] = (
            row["gt_bbox"] or [],
            row["gt_mask"] or {"size": None, "counts": None},
        )
    write_dataset(directory, rows)
    (directory / "manifest.json").unlink()
    for path in directory.glob("*/*.parquet"):
        pq.write_table(pq.read_table(path).drop_columns(NON_CARD_COLUMNS), path)
    return directory


def test_a_dataset_built_elsewhere_is_audited_as_far_as_it_can_be(tmp_path, capsys):
    assert main(["audit", str(write_card_dataset(tmp_path, make_rows(pairs=20))), "--json"]) == 0
    audit = json.loads(capsys.readouterr().out)
    skipped = {check["name"]: check["note"] for check in audit["checks"] if check["status"] == "skipped"}
    assert skipped.keys() - {"class_share"} == {"splits", "licenses", "manifest", "target_points"}
    assert skipped["licenses"] == "no `license` column"
    assert list(audit["blind"]["tasks"]) == ["classification", "detection", "segmentation"]


def test_a_dataset_built_elsewhere_can_break_rules(tmp_path, rows):
    find_row(rows, task="detection", split="dev")["source_id"] = (
        find_row(rows, split="test")["source_id"] + "0"
    )
    find_row(rows, **BOX_OFF)["severity"] = "hard"
    assert list(get_faults(write_card_dataset(tmp_path, rows))) == ["splits", "labels"]


def test_lvis_and_coco_share_their_photos_in_a_dataset_write_card_dataset(tmp_path, rows):
    shared = find_row(rows, split="test")["source_id"] + "0"
    find_row(rows, task="detection", split="dev").update(source_dataset="lvis", source_id=shared)
    assert "a photo is in test and dev" in get_faults(write_card_dataset(tmp_path, rows))["splits"]


def test_the_command_passes_a_valid_dataset(tmp_path, rows, capsys):
    assert main(["audit", str(write_dataset(tmp_path, rows))]) == 0
    assert "84 items.\nThe audit passed." in capsys.readouterr().out


def test_the_command_names_the_broken_check_and_the_item(tmp_path, rows, capsys):
    rows[0]["license"] = "proprietary"
    assert main(["audit", str(write_dataset(tmp_path, rows))]) == 1
    output = capsys.readouterr().out
    assert rows[0]["id"] in output
    assert "The audit failed: licenses." in output


def test_json_keeps_the_documented_rule_numbers(tmp_path, capsys):
    main(["audit", str(write_dataset(tmp_path, make_rows(pairs=1))), "--json"])
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert [check["rule"] for check in checks if check["rule"]] == [1, 2, 3, 4, 5, 6, 10]


def test_a_broken_check_raises_an_error_that_names_it(tmp_path, rows):
    rows[0]["license"] = "proprietary"
    checks = check_rules(open_dataset(write_dataset(tmp_path, rows)))
    with pytest.raises(UserError, match=rf"licenses: .*proprietary.*{rows[0]['id']}"):
        require_passed_checks(checks, "dataset")
