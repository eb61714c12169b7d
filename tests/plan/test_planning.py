from collections import Counter

import numpy as np
import pytest
from support.annotated_images import (
    create_class_rows,
    create_object,
    create_scene,
    create_scenes,
    plan_scenes,
)

from visverify.classes import ANYTHING
from visverify.geometry import boxes, framing
from visverify.geometry.masks import Mask
from visverify.plan import class_caps, matching, pool, selection
from visverify.tasks import OBJECT_TASKS

ROWS = create_class_rows()
OTHER_ROWS = create_class_rows(6, subset="t", prefix="t")
OTHER_DOMAIN = create_scenes(12, OTHER_ROWS)


def plan_with_other_domain(annotated_images, rows, **options):
    """Return the plan of domain `s`, which can borrow the names of domain `t`."""
    plan = plan_scenes(annotated_images + OTHER_DOMAIN, rows + OTHER_ROWS, **options)
    return plan._replace(items=[item for item in plan.items if item.domain == "s"])


def create_single_objects(count, labels, subset="s"):
    return [
        create_scene(
            index, [create_object(labels[index % len(labels)], (200, 150, 100 + index, 120))], subset
        )
        for index in range(count)
    ]


@pytest.fixture(scope="module")
def plan():
    return plan_with_other_domain(create_scenes(160, ROWS, has_mask=True), ROWS)


def test_an_ample_domain_is_built_as_planned(plan):
    counts = [count for count in plan.summary.counts if count.domain == "s"]
    assert len(plan.items) == 144
    assert [count for count in counts if count.built != count.planned] == []


def test_images_objects_and_classes_keep_their_limits(plan):
    assert max(Counter(item.image_file.digest for item in plan.items).values()) <= 3
    assert max(Counter((item.task, item.source_id) for item in plan.items).values()) == 1
    assert max(Counter(item.gt_class for item in plan.items).values()) <= 14


def test_an_incorrect_item_proposes_the_class_of_its_control(plan):
    pairs = [pair for pair in plan.list_pairs() if pair[0].error_type != "class_swap_cross_domain"]
    assert sum(incorrect.proposed_class == correct.gt_class for incorrect, correct in pairs) > 0.9 * len(
        pairs
    )


def test_a_class_swap_has_a_control_of_the_proposed_class_even_if_another_is_closer():
    """Each class has its own object size, so a control of the true class is the closer match."""
    rows, sides = create_class_rows(4), [(40, 40), (400, 400), (40, 400), (400, 40)]
    annotated_images = [
        create_scene(index, [create_object(f"c{index % 4}", (20, 20, *sides[index % 4]))], "s")
        for index in range(360)
    ]
    plan = plan_scenes(annotated_images, rows, tasks=["classification"], test_per_cell=40, dev_per_cell=0)
    pairs = plan.list_pairs()
    assert len(pairs) == 20
    assert [pair for pair in pairs if pair[0].proposed_class != pair[1].gt_class] == []


def test_options_hold_the_true_and_the_proposed_class(plan):
    for item in (item for item in plan.items if item.task == "classification"):
        assert len(set(item.options)) == 4
        assert {item.gt_class, item.proposed_class} <= set(item.options)


def test_target_points_identify_the_object(plan):
    for item in (item for item in plan.items if item.task == "segmentation"):
        ground_truth, proposed = (
            Mask.from_shape(mask, item.image_file.size) for mask in (item.gt_mask, item.mask)
        )
        assert ground_truth.contains_point(*item.point)
        assert proposed.contains_point(*item.point) == (item.error_type != "mask_wrong_instance")
        assert boxes.compute_intersection_area(
            framing.compute_crop_window(item.box, item.image_file.size), (*item.point, 1, 1)
        )


def test_a_fifth_of_the_correct_boxes_and_masks_are_jittered(plan):
    assert Counter(item.task for item in plan.items if "tp_jittered" in item.tags) == {
        "detection": 5,
        "segmentation": 5,
    }


def test_ids_have_no_digits(plan):
    assert all(item.id.isalpha() for item in plan.items)


def test_the_process_count_changes_no_item():
    annotated_images = create_scenes(500, ROWS)
    options = {"tasks": ["classification"], "test_per_cell": 420}
    assert (
        plan_scenes(annotated_images, ROWS, cores=2, **options).items
        == plan_scenes(annotated_images, ROWS, **options).items
    )


def measure_size_mismatch():
    """Return the mean difference of log area within pairs, relative to that between any two items."""
    plan = plan_scenes(
        create_scenes(300, ROWS), ROWS, tasks=["classification", "detection"], test_per_cell=120
    )
    areas = np.log([[boxes.compute_area(item.box) for item in pair] for pair in plan.list_pairs()])
    return np.abs(areas[:, 0] - areas[:, 1]).mean() / np.abs(areas[:, 0, None] - areas[:, 1]).mean()


def test_the_items_of_a_pair_have_similar_sizes():
    assert measure_size_mismatch() < 0.25


def test_the_size_check_fails_with_matching_switched_off(monkeypatch):
    for module in (pool, matching, selection):
        monkeypatch.setattr(
            module, "compute_features", lambda task, shapes, annotated_images: np.zeros((len(shapes), 1))
        )
    assert measure_size_mismatch() > 0.7


def test_the_images_of_a_classification_pair_have_similar_item_counts():
    plan = plan_scenes(create_scenes(60, ROWS), ROWS, test_per_cell=60)
    item_counts = Counter(item.image_file.digest for item in plan.items if item.task == "detection")
    differences = [
        abs(item_counts[incorrect.image_file.digest] - item_counts[correct.image_file.digest])
        for incorrect, correct in plan.list_pairs()
        if incorrect.task == "classification"
    ]
    assert np.mean(differences) < 0.4


def get_max_name_imbalance(plan):
    pairs = [pair for pair in plan.list_pairs() if pair[0].error_type != "class_swap_cross_domain"]
    imbalance = Counter((incorrect.task, incorrect.proposed_class) for incorrect, _ in pairs)
    imbalance.subtract((correct.task, correct.proposed_class) for _, correct in pairs)
    return max(imbalance.values())


@pytest.mark.parametrize("seed", range(3))
def test_the_name_of_a_class_at_its_cap_is_not_always_incorrect(seed):
    """As with skin lesions: their masks fill the class, and no other object can take a background box."""
    rows = [*create_class_rows(1), *create_class_rows(partial=True)[1:]]
    annotated_images = create_scenes(200, rows[1:], seed=seed) + create_single_objects(300, ["c0"])[200:]
    plan = plan_with_other_domain(annotated_images, rows, test_per_cell=80, dev_per_cell=0)
    assert len(plan.items) == 240
    assert get_max_name_imbalance(plan) <= 1


def test_a_cell_of_mostly_one_class_shrinks_before_rare_names_become_mostly_incorrect():
    annotated_images = create_single_objects(300, ["c0"] * 15 + ["c1", "c2", "c3", "c4", "c5"])
    plan = plan_scenes(annotated_images, ROWS[:6], tasks=["classification"], test_per_cell=240)
    assert get_max_name_imbalance(plan) <= 1
    assert "add photos of the rarer classes" in plan.get_reason("classification", "none")


@pytest.mark.parametrize("seed", range(3))
def test_the_control_of_a_class_swap_always_has_the_proposed_class(seed):
    """The cell needs nearly every object, so some classes have no control left."""
    annotated_images = create_single_objects(
        60, ["c0", "c0", "c0", "c1", *(f"c{n}" for n in range(2, 13, 2))]
    )
    plan = plan_scenes(annotated_images, ROWS, tasks=["classification"], test_per_cell=60, seed=seed)
    pairs = plan.list_pairs()
    assert len(pairs) >= 20
    assert [incorrect.proposed_class for incorrect, _ in pairs] == [correct.gt_class for _, correct in pairs]


def test_few_images_are_shared_between_the_tasks_however_many_items_are_requested():
    plan = plan_scenes(create_scenes(14, ROWS[:4], has_mask=True), ROWS, test_per_cell=100_000)
    task_counts = Counter(item.task for item in plan.items)
    assert min(task_counts[task] for task in OBJECT_TASKS) >= 10
    assert sum(count.planned for count in plan.summary.counts) == 3 * 100_004
    assert plan.get_reason("detection", "none") == "ran out of photos; add photos, or lower `test_per_cell`"


def test_an_impossible_type_passes_its_share_on_and_says_what_it_lacked():
    rows = create_class_rows(fuzzy=True, partial=True)
    plan = plan_scenes(create_scenes(80, rows), rows, tasks=["detection"])
    assert len(plan.items) == 48
    assert "`exports.s.complete: true`" in plan.get_reason("detection", "box_background")
    assert "`error_mix.box_slightly_off.band`" in plan.get_reason("detection", "box_slightly_off")
    assert "second export" in plan.get_reason("detection", "class_swap_cross_domain")


def test_a_band_from_the_mix_bounds_the_items():
    mix = {"box_slightly_off": {"weight": 9, "band": [0.8, 0.88]}}
    plan = plan_scenes(create_scenes(80, ROWS), ROWS, tasks=["detection"], error_mix=mix)
    ious = [item.iou for item in plan.items if item.error_type == "box_slightly_off"]
    assert len(ious) > 10
    assert 0.8 <= min(ious) < 0.85 < max(ious) < 0.88


def test_one_class_and_one_object_an_image_takes_six_types_equally():
    plan = plan_with_other_domain(
        create_single_objects(80, ["c0"]), ROWS, tasks=["segmentation"], test_per_cell=48, dev_per_cell=0
    )
    names = ("eroded", "dilated", "missing_part", "leak", "shifted")
    expected = {"none": 24, "class_swap_cross_domain": 4} | {f"mask_{name}": 4 for name in names}
    assert Counter(item.error_type for item in plan.items) == expected


def test_no_option_but_one_is_true_of_the_object_or_of_another_in_its_crop():
    rows = create_class_rows(7)
    rows[1].is_a, rows[2].overlaps = ["c0"], ["c0"]
    nested = [
        create_scene(index, [create_object("c0", (50, 50, 200, 200)), create_object("c3", (60, 60, 50, 50))])
        for index in range(30)
    ]
    plan = plan_scenes(
        nested + create_scenes(80, rows[1:])[30:], rows, tasks=["classification"], test_per_cell=80
    )
    assert {name for item in plan.items if item.gt_class == "c0" for name in item.options} == {
        "c0",
        "c4",
        "c5",
        "c6",
    }


def test_an_export_with_two_classes_offers_those_two():
    plan = plan_with_other_domain(
        create_single_objects(40, ["c0", "c1"]), ROWS[:2], tasks=["classification"], test_per_cell=16
    )
    assert len(plan.items) >= 16
    assert all(set(item.options) == {"c0", "c1", item.proposed_class} for item in plan.items)


@pytest.mark.parametrize(("class_count", "min_option_count"), [(1, 2), (1, 4), (3, 4)])
def test_no_true_option_stands_out_among_names_of_other_domains(class_count, min_option_count):
    rows = ROWS[:class_count]
    annotated_images = create_single_objects(24, [row.label for row in rows])
    plan = plan_with_other_domain(
        annotated_images, rows, tasks=["classification", "detection"], min_option_count=min_option_count
    )
    assert {item.task for item in plan.items} == {"detection"}
    assert "too few unrelated classes" in plan.get_reason("classification", "none")


def test_a_class_that_can_depict_anything_gets_no_name_of_another_domain():
    rows = create_class_rows(2)
    rows[0].overlaps = [ANYTHING]
    plan = plan_with_other_domain(create_scenes(80, rows), rows, tasks=["detection"], test_per_cell=120)
    assert {item.gt_class for item in plan.items if item.error_type == "class_swap_cross_domain"} == {"c1"}


def test_swaps_stay_within_a_subset_while_any_object_allows_that():
    subsets = [create_class_rows(14, "s/many"), *(create_class_rows(1, f"s/{name}", name) for name in "xyz")]
    annotated_images = [annotated_image for rows in subsets for annotated_image in create_scenes(60, rows)]
    plan = plan_scenes(annotated_images, [row for rows in subsets for row in rows], test_per_cell=60)
    swaps = [item for item in plan.items if item.proposed_class != item.gt_class]
    assert len(swaps) > 30
    assert {(item.subset, item.proposed_class[0], "cross_subset" in item.tags) for item in swaps} == {
        ("s/many", "c", False)
    }


def test_a_swap_across_subsets_is_tagged():
    subsets = [create_class_rows(1, f"s/{name}", name) for name in "xyz"]
    annotated_images = [annotated_image for rows in subsets for annotated_image in create_scenes(30, rows)]
    items = plan_scenes(annotated_images, [rows[0] for rows in subsets]).items
    assert {("cross_subset" in item.tags, item.proposed_class != item.gt_class) for item in items} == {
        (True, True),
        (False, False),
    }


def test_another_source_in_one_domain_changes_few_ids_of_the_others():
    annotated_images, added_rows = create_scenes(160, ROWS), create_class_rows(3, "t/added", "added")
    rows = ROWS + OTHER_ROWS + added_rows
    before = plan_scenes(annotated_images + OTHER_DOMAIN, rows)
    after = plan_scenes(annotated_images + OTHER_DOMAIN + create_scenes(4, added_rows), rows)
    changed = [item for item in after.items if item.domain == "s" and item not in before.items]
    assert {item.proposed_class[:5] for item in changed} == {"added"}
    assert len(changed) < 10


def test_a_raised_cap_has_its_cause_and_its_limit():
    plan = plan_scenes(create_scenes(100, ROWS[:3]), ROWS[:3], tasks=["detection"])
    class_counts = Counter(item.gt_class for item in plan.items)
    assert {cap.name: cap.limit for cap in plan.summary.raised_caps} == class_counts
    assert {cap.cause for cap in plan.summary.raised_caps} == {
        "no class under the cap could fill a detection slot"
    }


@pytest.mark.parametrize("test_per_cell", [120, 100_000])
def test_a_class_that_exceeds_an_unenforced_cap_is_not_excused(monkeypatch, test_per_cell):
    monkeypatch.setattr(class_caps.ClassCaps, "get_headroom", lambda self: np.full(len(self.counts), 1000))
    plan = plan_scenes(
        create_scenes(100, ROWS + ROWS[:1] * 40), ROWS, tasks=["detection"], test_per_cell=test_per_cell
    )
    item_count = sum(item.gt_class == "c0" for item in plan.items)
    limits = {cap.name: cap.limit for cap in plan.summary.raised_caps}
    assert item_count > max(0.1 * len(plan.items), limits.get("c0", 0))


@pytest.fixture(scope="module")
def agreement_plan():
    """A quarter of the images have each agreement IoU; the box and the mask are never both disputed."""
    annotated_images = create_scenes(240, ROWS, has_mask=True)
    for index, annotated_image in enumerate(annotated_images):
        for annotation in annotated_image.objects:
            ious = [(None, None), (0.9, 0.9), (0.9, 0.7), (0.7, 0.9)][index % 4]
            annotation.box_agreement_iou, annotation.mask_agreement_iou = ious
    plan = plan_scenes(annotated_images, ROWS, test_per_cell=30)
    return plan, {
        annotated_image.image_file.digest: index % 4 for index, annotated_image in enumerate(annotated_images)
    }


def test_disputed_geometry_gives_no_item(agreement_plan):
    plan, kinds = agreement_plan
    used = {(item.task, kinds[item.image_file.digest]) for item in plan.items}
    assert used.isdisjoint({("detection", 3), ("segmentation", 2), ("segmentation", 3)})


def test_exactly_the_verified_objects_are_tagged(agreement_plan):
    plan, kinds = agreement_plan
    assert all(
        ("gt_verified" in item.tags) == (kinds[item.image_file.digest] in (1, 2)) for item in plan.items
    )


def test_verified_objects_are_preferred(agreement_plan):
    assert np.mean(["gt_verified" in item.tags for item in agreement_plan[0].items]) > 0.75


def test_the_verified_tag_does_not_reveal_the_answer(agreement_plan):
    pairs = agreement_plan[0].list_pairs()
    assert all(
        ("gt_verified" in incorrect.tags) == ("gt_verified" in correct.tags) for incorrect, correct in pairs
    )


@pytest.fixture(scope="module")
def train_plan():
    return plan_scenes(
        create_scenes(60, ROWS),
        ROWS,
        test_per_cell=20,
        dev_per_cell=2,
        train_per_cell=100,
        train_items_per_photo=8,
    )


def test_a_train_split_is_filled_beside_test_and_dev(train_plan):
    assert Counter(item.split for item in train_plan.items) == {"test": 40, "dev": 4, "train": 200}


def test_train_shares_no_group_with_another_split(train_plan):
    items = train_plan.items
    assert len({(item.group_id, item.split) for item in items}) == len({item.group_id for item in items})


def test_a_train_image_gives_at_most_its_limit(train_plan):
    assert max(Counter(item.image_file.digest for item in train_plan.items).values()) == 8


def test_a_train_object_recurs_only_with_another_error_type(train_plan):
    items = train_plan.items
    assert len({(item.task, item.source_id) for item in items}) < len(items)
    assert len({(item.task, item.source_id, item.error_type) for item in items}) == len(items)


def test_an_empty_train_split_names_a_remedy_that_works():
    annotated_images = create_scenes(20, ROWS[:4])
    plan = plan_scenes(annotated_images, ROWS, test_per_cell=300, dev_per_cell=30, train_per_cell=40)
    assert "lower `test_per_cell`" in plan.get_reason("detection", "none", "train")
    plan = plan_scenes(annotated_images, ROWS, test_per_cell=4, dev_per_cell=30, train_per_cell=40)
    assert sum(item.split == "train" for item in plan.items) == 80


def test_a_train_split_that_the_image_limit_cuts_short_names_that_limit():
    annotated_images, config = create_scenes(30, ROWS[:4]), {"test_per_cell": 4, "train_per_cell": 1000}
    short, longer = (
        plan_scenes(annotated_images, ROWS, train_items_per_photo=limit, **config) for limit in (6, 20)
    )
    assert "raise `train_items_per_photo`" in short.get_reason("detection", "none", "train")
    assert len(longer.items) > len(short.items)
    assert longer.get_reason("detection", "none", "train").startswith("ran out of objects")
