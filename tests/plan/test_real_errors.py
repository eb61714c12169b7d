"""The items planned from two versions of an export."""

import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from support.reviewed_exports import (
    ERROR_TYPES,
    Label,
    ReviewedImage,
    count_planted_errors,
    create_settings,
    generate_images,
    make_label,
    plan_export,
    read_image_index,
    sample_export,
    write_versions,
)

from visverify.exceptions import UserError

IMAGES = generate_images(60)
ALL_TASKS = {"fruit": ["classification", "detection", "segmentation", "completeness"]}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    root = tmp_path_factory.mktemp("versions")
    export = write_versions(root / "fruit", IMAGES) | {"complete": True}
    return lambda export_changes={}, **config: plan_export(
        create_settings(export | export_changes, root / "cache", **{"domains": ALL_TASKS} | config)
    )


@pytest.fixture(scope="module")
def items(plan):
    return plan()[0]


def list_pairs(items):
    pairs = defaultdict(list)
    for item in sorted(items, key=lambda item: item.error_type == "none"):
        pairs[item.pair_id].append(item)
    return list(pairs.values())


def test_every_real_type_is_built_and_no_other(items):
    assert {item.error_type for item in items} == {"none", *count_planted_errors(IMAGES)}


def test_every_incorrect_item_is_a_planted_error(items):
    for item in items:
        assert item.error_type in [
            "none",
            *ERROR_TYPES.get(IMAGES[read_image_index(item.source_id)].change, ()),
        ]


def test_every_planted_error_in_a_single_label_is_used(items):
    used = Counter(name for name, _ in {(item.error_type, item.source_id) for item in items})
    for name in ("real_class", "real_box", "real_mask", "real_spurious"):
        assert used[name] == count_planted_errors(IMAGES)[name]


def test_a_pair_proposes_one_class_and_one_box_count(items):
    for incorrect, correct in list_pairs(items):
        assert (incorrect.proposed_class, len(incorrect.boxes)) == (
            correct.proposed_class,
            len(correct.boxes),
        )


def test_both_items_of_a_pair_have_the_same_options(plan, tmp_path):
    # The built-in table never offers these two in one question.
    table = "subset,label,name\nfruit,tomato,car\nfruit,lime,truck\nfruit,plum,couch\nfruit,lemon,chair\n"
    (tmp_path / "classes.csv").write_text(table)
    items, _ = plan(classes=[str(tmp_path / "classes.csv")])
    pairs = [pair for pair in list_pairs(items) if pair[0].options]
    assert any(
        {pair[0].gt_class, pair[1].gt_class} in ({"car", "truck"}, {"couch", "chair"}) for pair in pairs
    )
    assert all(sorted(incorrect.options) == sorted(correct.options) for incorrect, correct in pairs)


def test_a_correct_item_is_jittered_only_where_the_versions_differ(items):
    changes = {
        IMAGES[read_image_index(item.source_id)].change for item in items if "tp_jittered" in item.tags
    }
    assert changes == {"tiny"}


def test_only_the_listed_synthetic_types_are_added(plan):
    items, summary = plan(error_mix={"box_off": {}}, test_per_cell=8, dev_per_cell=0)
    detection = Counter(item.error_type for item in items if item.task == "detection")
    assert {name for name in {item.error_type for item in items} if "real" not in name} == {"none", "box_off"}
    assert (detection["box_off"], detection["none"]) == (2, 4)
    assert all(count.built == count.planned for count in summary.counts if count.task == "detection")


def test_error_mix_removes_a_real_type_or_narrows_its_band(plan):
    items, _ = plan(error_mix={"real_class": {"weight": 0}, "real_mask": {"band": [0.7, 0.8]}})
    assert "real_class" not in {item.error_type for item in items}
    assert {0.7 <= item.iou < 0.8 for item in items if item.error_type == "real_mask"} == {True}


def test_a_real_type_takes_no_other_weight(plan):
    with pytest.raises(UserError, match=r"error_mix\.real_box\.weight` is 2"):
        plan(error_mix={"real_box": {"weight": 2}})


def test_a_fuzzy_class_has_no_mild_geometry_error(plan, items):
    def list_mild(items):
        return [item for item in items if item.error_type == "real_mask" and item.iou >= 0.75]

    assert list_mild(items)
    assert not list_mild(plan({"fuzzy": ["tomato", "plum", "lime", "lemon"]})[0])


def test_the_notes_point_to_the_completeness_task(plan):
    planted = count_planted_errors(IMAGES)
    expected = f"fruit has {planted['real_missing'] + planted['real_duplicate']} missing or duplicate boxes"
    assert any(note.startswith(expected) for note in plan(domains={})[1].notes)


@pytest.mark.parametrize("error_type", ["real_class", "real_mask", "real_spurious", "real_missing"])
@pytest.mark.parametrize("position", [0, 1], ids=["incorrect", "correct"])
def test_exclude_changes_only_the_pairs_on_that_photo(plan, items, error_type, position):
    pairs = list_pairs(items)
    excluded = next(pair for pair in pairs if pair[0].error_type == error_type)[position]
    new_items, _ = plan(exclude=[excluded.id])
    new_ids = {item.id for item in new_items}
    others = [pair for pair in pairs if all(item.image_file != excluded.image_file for item in pair)]
    assert excluded.source_id not in {item.source_id for item in new_items}
    assert {item.id for pair in others for item in pair} <= new_ids
    assert {len(pair) for pair in list_pairs(new_items)} == {2}


def test_an_error_outlives_its_excluded_control(plan, items):
    incorrect, correct = next(pair for pair in list_pairs(items) if pair[0].error_type == "real_box")
    assert incorrect.id in {item.id for item in plan(exclude=[correct.id])[0]}


def make_control_images(name):
    labels = [make_label(name, 200, 100, 60, 60)]
    return [ReviewedImage(labels, labels, "")] * 30


def test_a_truncated_or_small_object_gives_no_class_item(tmp_path):
    def make_image(x, side=60):
        kept = make_label("lime", 200, 100, 60, 60)
        return ReviewedImage(
            [make_label("plum", x, 9, side, side), kept], [make_label("lime", x, 9, side, side), kept], ""
        )

    images = [make_image(0), make_image(50), make_image(90, side=40), *make_control_images("lime")]
    export = write_versions(tmp_path / "fruit", images)
    items, _ = plan_export(create_settings(export, tmp_path / "cache"))
    assert {item.box[0] for item in items if item.error_type == "real_class"} == {50}


def test_a_class_that_is_true_of_an_overlapping_object_gives_no_item(tmp_path):
    def make_image(lime_x):
        kept = [make_label("lime", lime_x, 40, 60, 60), make_label("lime", 300, 150, 60, 60)]
        corrected, original = (make_label(name, 20, 20, 80, 80) for name in ("plum", "lime"))
        return ReviewedImage([corrected, *kept], [original, *kept], "")

    export = write_versions(
        tmp_path / "fruit", [make_image(70), make_image(150), *make_control_images("lime")]
    )
    items, _ = plan_export(create_settings(export, tmp_path / "cache"))
    assert {read_image_index(item.source_id) for item in items if item.error_type == "real_class"} == {1}


def test_train_gets_the_errors_that_test_can_spare(plan):
    items, _ = plan(domains={"fruit": ["detection"]}, test_per_cell=4, dev_per_cell=0, train_per_cell=20)
    assert Counter(item.split for item in items) == {"test": 4, "train": 20}


def test_the_few_errors_of_a_large_export_are_sampled(tmp_path):
    images = generate_images(600, changed_share=0.01)
    settings = create_settings(write_versions(tmp_path, images), "unused", test_per_cell=20, dev_per_cell=0)
    sampled = [images[read_image_index(photo.id)] for photo in sample_export(settings)[0].photos]
    assert len(sampled) < 200
    assert {image.change for image in sampled} >= {"class", "twin", "shift", "cut", "spurious"}


def plan_label_specs(root, *spec_lists, **config):
    """Return the items and the summary of images given as `(corrected, original)` lists of label specs."""
    images = [
        ReviewedImage(*([make_label(*spec) for spec in specs] for specs in versions), "")
        for versions in spec_lists
    ]
    export = write_versions(root / "fruit", images) | {"complete": True}
    return plan_export(create_settings(export, root / "cache", **config))


def list_image_indices(items, error_type):
    return sorted({read_image_index(item.source_id) for item in items if item.error_type == error_type})


LIME = ("lime", 300, 150, 60, 60)


def test_a_small_object_gives_no_geometry_item(tmp_path):
    items, summary = plan_label_specs(
        tmp_path,
        *(([("lime", 50, 50, side, side), LIME], [("lime", 62, 50, side, side), LIME]) for side in (40, 60)),
    )
    assert list_image_indices(items, "real_box") == [1]
    assert any("2 (too small to show the correction)" in note for note in summary.notes)


def test_a_small_object_is_no_control_of_a_geometry_error(tmp_path):
    def make_versions(control_side):
        control = "lime", 300, 150, control_side, control_side
        return [("lime", 50, 50, 60, 60), control], [("lime", 62, 50, 60, 60), control]

    items, _ = plan_label_specs(tmp_path, make_versions(40), make_versions(60))
    assert list_image_indices(items, "none") == [1]


def test_a_truncated_label_gives_no_spurious_item(tmp_path):
    items, _ = plan_label_specs(tmp_path, *(([LIME], [LIME, ("lime", x, 50, 60, 60)]) for x in (0, 50)))
    assert list_image_indices(items, "real_spurious") == [1]


@pytest.mark.parametrize(("kept_count", "expected"), [(1, 1), (5, 0)])
def test_a_class_that_is_often_wrong_in_an_image_gives_no_control_there(tmp_path, kept_count, expected):
    kept = [("lime", 10 + 80 * index, 150, 60, 60) for index in range(kept_count)]
    versions = [[(name, 50, 20, 60, 60), *kept] for name in ("plum", "lime")]
    large_control = [("lime", 100, 40, 200, 200)]  # a worse match than any of `kept`
    items, _ = plan_label_specs(
        tmp_path, versions, (large_control, large_control), domains={"fruit": ["detection"]}
    )
    assert list_image_indices(items, "none") == [expected]


def test_an_occluded_missing_object_gives_no_item(tmp_path):
    def make_versions(plum_x):
        kept = [LIME, ("plum", plum_x, 10, 100, 140)]
        return [("lime", 50, 50, 60, 60), *kept], kept

    unchanged = [([LIME], [LIME])] * 2
    items, summary = plan_label_specs(
        tmp_path, make_versions(65), make_versions(150), *unchanged, domains={"fruit": ["completeness"]}
    )
    assert list_image_indices(items, "real_missing") == [1]
    assert "fruit has no item for a missing object that another may hide (1 found)." in summary.notes


LEMON, FALSE_LIME, PLUM = ((name, 50, 50, 60, 60) for name in ("lemon", "lime", "plum"))
LIME_CONTROLS = [([LIME], [LIME])] * 3


@pytest.mark.parametrize(
    ("true_name", "original_names", "expected"),
    [
        pytest.param("lemon", ["lemon", "lime"], {110}, id="both of two overlapping classes"),
        pytest.param("lemon", ["lime"], {60, 110}, id="class replaced"),
        pytest.param("plum", ["plum", "lime"], {60, 110}, id="both of two exclusive classes"),
    ],
)
def test_a_borderline_class_error_needs_two_large_objects(tmp_path, true_name, original_names, expected):
    spec_lists = [
        [[(name, x, 50, side, side) for name in names] for names in versions]
        for x in (50, 150)
        for side in (60, 110)
        for versions in (([true_name], original_names), (["lime"], ["lime"]))
    ]
    items, _ = plan_label_specs(tmp_path, *spec_lists)
    assert {item.box[2] for item in items} == expected


def test_a_removed_label_does_not_hide_a_class_error_that_it_overlaps(tmp_path):
    group = "lime", 20, 20, 200, 120
    items, _ = plan_label_specs(tmp_path, ([PLUM], [FALSE_LIME, group]), *LIME_CONTROLS)
    assert list_image_indices(items, "real_class") == [0]


@pytest.mark.parametrize(("corrected", "suffix"), [(LEMON, ', as opposed to "lemon"'), (PLUM, "")])
def test_both_items_rule_out_an_overlapping_class_that_the_review_told_apart(tmp_path, corrected, suffix):
    items, _ = plan_label_specs(tmp_path, ([corrected], [FALSE_LIME]), *LIME_CONTROLS)
    assert {item.description for item in items} == {f'an object of the class "lime"{suffix}'}


@pytest.mark.parametrize(
    ("outer_name", "expected"), [("lemon", (100, 40, 200, 200)), ("plum", FALSE_LIME[1:])]
)
def test_a_label_inside_a_class_that_it_is_confused_with_is_no_control(tmp_path, outer_name, expected):
    nested = [(outer_name, 20, 20, 200, 200), FALSE_LIME]
    large_control = [("lime", 100, 40, 200, 200)]  # a worse match than the nested one
    items, _ = plan_label_specs(
        tmp_path,
        ([LEMON], [FALSE_LIME]),
        *[(nested, nested), (large_control, large_control)] * 2,
        domains={"fruit": ["detection"]},
    )
    assert [item.box for item in items if item.error_type == "none"] == [expected]


def test_a_thin_object_is_neither_item_of_a_class_pair(tmp_path):
    def make_versions(polygon, corrected_name):
        return ReviewedImage([Label(corrected_name, polygon)], [Label("lime", polygon)], "")

    thin = np.array([(50, 50), (62, 50), (110, 98), (110, 110), (98, 110), (50, 62)], float)
    images = [
        make_versions(thin, "plum"),
        make_versions(thin, "lime"),
        make_versions(make_label(*PLUM).polygon, "plum"),
        make_versions(make_label("lime", 100, 40, 200, 200).polygon, "lime"),
    ]
    items, _ = plan_export(create_settings(write_versions(tmp_path / "fruit", images), tmp_path / "cache"))
    assert {read_image_index(item.source_id) for item in items} == {2, 3}


@pytest.mark.parametrize(("gap", "expected"), [(0, {"real_box", "real_mask"}), (90, set())])
def test_a_missed_part_must_lie_in_the_judge_image(tmp_path, gap, expected):
    marked, missed = make_label("lime", 30, 50, 110, 70), make_label("lime", 140 + gap, 50, 50, 70)
    control = make_label(*LIME)
    images = [
        ReviewedImage([marked, control], [marked, control], ""),
        *make_control_images("lime"),
        ReviewedImage([make_label(*PLUM), control], [make_label(*FALSE_LIME), control], ""),
    ]
    export = write_versions(tmp_path / "fruit", images)
    data = json.loads((path := Path(export["path"])).read_text())
    data["annotations"][0]["segmentation"].append(missed.polygon.ravel().tolist())
    data["annotations"][0]["bbox"] = [30, 50, 160 + gap, 70]
    path.write_text(json.dumps(data))
    items, _ = plan_export(create_settings(export, tmp_path / "cache"))
    assert {item.error_type for item in items} - {"none", "real_class"} == expected
