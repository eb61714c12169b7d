from collections import Counter

import pytest
from support.annotated_images import create_class_rows, create_object, create_scene, plan_scenes
from support.box_sets import create_images

ROWS = create_class_rows(12)
IMAGES = create_images(300, ROWS)
REGULAR_TYPES = ["object_missing", "box_duplicate", "boxes_merged", "box_spurious"]


def plan_images(images=IMAGES, parent=None, task_names=("detection", "completeness"), **config):
    return plan_scenes(
        images, ROWS, parent, domains={"s": list(task_names)}, **{"test_per_cell": 80} | config
    )


def list_set_items(plan):
    return [item for item in plan.items if item.task == "completeness"]


@pytest.fixture(scope="module")
def plan():
    return plan_images()


def test_objects_of_one_size_are_not_merged_since_the_box_would_show_it():
    images = [
        create_scene(
            index, [create_object("c0", (20 + 70 * column, index, 60, 60)) for column in range(1 + index % 4)]
        )
        for index in range(100)
    ]
    error_types = {item.error_type for item in list_set_items(plan_images(images))}
    assert error_types & {"boxes_merged", "object_missing"} == {"object_missing"}


def test_centred_objects_are_not_misplaced_since_the_position_would_show_it():
    images = [create_scene(index, [create_object("c0", (150 + index, 120, 300, 240))]) for index in range(30)]
    assert list_set_items(plan_images(images)) == []


def test_a_type_that_is_always_on_one_side_of_its_controls_is_stopped(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from visverify.errors import box_set_error\n"
        "@box_set_error('easy')\n"
        "def lowered(box_set, rng):\n"
        "    yield [(x, y + 45, width, height) for x, y, width, height in box_set.boxes]\n"
    )
    images = [
        create_scene(index, [create_object("c0", (20, 50 + index % 20, 60, 60))]) for index in range(100)
    ]
    plan = plan_images(images, error_types=[str(tmp_path / "mine.py")])
    assert 0 < sum(item.error_type == "lowered" for item in plan.items) <= 4


def test_a_full_cell_has_the_four_regular_types(plan):
    counts = Counter(item.error_type for item in list_set_items(plan))
    assert counts.pop("none") == 42
    assert counts.keys() == set(REGULAR_TYPES)


def test_types_that_find_enough_pairs_have_equal_shares():
    counts = Counter(
        item.error_type for item in list_set_items(plan_images(test_per_cell=32, dev_per_cell=0))
    )
    assert counts == {"none": 16} | dict.fromkeys(REGULAR_TYPES, 4)


def test_a_pair_has_one_split_class_and_box_count_on_two_photos(plan):
    pairs = [pair for pair in plan.list_pairs() if pair[0].task == "completeness"]
    assert {len({(item.split, item.gt_class, len(item.boxes)) for item in pair}) for pair in pairs} == {1}
    assert {len({item.image_file.digest for item in pair}) for pair in pairs} == {2}


def test_the_ground_truth_is_every_box_of_the_class(plan):
    objects = {image.image_file.digest: image.objects for image in IMAGES}
    for item in list_set_items(plan):
        expected = [other.box for other in objects[item.image_file.digest] if other.label == item.gt_class]
        assert sorted(item.gt_boxes) == sorted(expected)


def test_scarce_photos_are_shared_with_the_other_tasks_within_their_limit():
    plan = plan_images(
        IMAGES[:60], task_names=("classification", "detection", "completeness"), test_per_cell=400
    )
    assert max(Counter(item.image_file.digest for item in plan.items).values()) == 3
    assert min(Counter(item.task for item in plan.items).values()) >= 40


def test_a_box_set_gives_one_item():
    items = list_set_items(plan_images(IMAGES[:60], task_names=["completeness"], test_per_cell=400))
    assert set(Counter((item.image_file.digest, item.gt_class) for item in items).values()) == {1}


def test_in_train_a_box_set_gives_one_item_for_each_error_type():
    plan = plan_images(IMAGES[:100], task_names=["completeness"], test_per_cell=10, train_per_cell=300)
    uses = [(item.image_file.digest, item.gt_class, item.error_type) for item in plan.items]
    assert len(set(uses)) == len(uses) > len({use[:2] for use in uses})


@pytest.mark.parametrize("item_count", [2, 20])
def test_test_and_train_both_keep_enough_images_to_find_pairs(item_count):
    plan = plan_images(test_per_cell=item_count, dev_per_cell=0, train_per_cell=item_count)
    assert Counter(item.split for item in list_set_items(plan)) == {"test": item_count, "train": item_count}


def test_the_process_count_changes_no_item(plan):
    assert plan_images(cores=2).items == plan.items


def test_error_mix_applies():
    plan = plan_images(error_mix={name: {"weight": 0} for name in REGULAR_TYPES[1:]})
    assert {item.error_type for item in list_set_items(plan)} == {"none", "object_missing"}


def test_the_fallback_type_pairs_images_with_one_object():
    images = [create_scene(index, [create_object("c0", (20 + index, 50, 80, 80))]) for index in range(30)]
    assert {item.error_type for item in list_set_items(plan_images(images))} == {"none", "box_misplaced"}


def test_an_export_that_is_not_declared_complete_gets_no_item_and_a_remedy():
    images = [
        create_scene(index, [create_object("c0", (20, 50, 80, 80), complete=False)]) for index in range(30)
    ]
    plan = plan_images(images)
    assert list_set_items(plan) == []
    assert "`exports.s.complete: true`" in plan.get_reason("completeness", "none")


def test_a_build_without_the_task_never_mentions_it():
    summary = plan_scenes(IMAGES[:30], ROWS).summary
    assert "completeness" not in {task for spec in summary.error_specs.values() for task in spec.tasks}


def find_shared_photo_item(plan, task):
    """Return an item of `task` on a photo that has items of both tasks."""
    photos = [
        {item.image_file.digest for item in plan.items if item.task == name}
        for name in ("detection", "completeness")
    ]
    return next(
        item
        for item in plan.items
        if item.task == task and item.image_file.digest in set.intersection(*photos)
    )


@pytest.mark.parametrize("task", ["detection", "completeness"])
def test_exclude_replaces_only_the_pairs_on_the_photo(task):
    images = IMAGES[:120]  # so few that the two tasks share photos
    plan = plan_images(images)
    excluded = find_shared_photo_item(plan, task)
    photo_id, old_items = excluded.image_file.digest, list_set_items(plan)
    pair_ids = {item.pair_id for item in old_items if item.image_file.digest == photo_id}
    new_plan = plan_images(images, exclude=[excluded.id])
    new_items = list_set_items(new_plan)
    lost_ids = {item.id for item in old_items} - {item.id for item in new_items}
    assert lost_ids == {item.id for item in old_items if item.pair_id in pair_ids}
    assert lost_ids <= set(new_plan.summary.retired_ids)
    assert len(new_items) == len(old_items)
    assert photo_id not in {item.image_file.digest for item in new_items}


def test_exclude_replaces_a_pair_of_the_parent(plan):
    excluded = list_set_items(plan)[0]
    child = plan_images(parent=plan.to_parent(), exclude=[excluded.id])
    assert {item.id for item in plan.items if item.pair_id == excluded.pair_id} <= set(
        child.summary.retired_ids
    )
    assert sum(count.built for count in child.summary.counts) == len(plan.items)


def test_an_extension_uses_other_box_sets_within_the_photo_limit(plan):
    child = plan_images(parent=plan.to_parent(), test_per_cell=160)
    items = [*list_set_items(plan), *list_set_items(child)]
    assert len({(item.image_file.digest, item.gt_class) for item in items}) == 164
    assert max(Counter(item.image_file.digest for item in [*plan.items, *child.items]).values()) <= 3


def test_the_task_can_be_added_to_a_dataset_that_lacks_it():
    parent = plan_images(task_names=["detection"])
    assert Counter(item.task for item in plan_images(parent=parent.to_parent()).items) == {"completeness": 84}
