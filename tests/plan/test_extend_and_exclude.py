from collections import Counter

import pytest
from support.annotated_images import create_class_rows, create_scenes, plan_scenes

from visverify.exceptions import UserError
from visverify.plan.identity import compute_annotation_key

ROWS = create_class_rows()
SCENES = create_scenes(90, ROWS)
WITHOUT_BOX_OFF = {"box_off": {"weight": 0}}


def get_ids(items):
    return {item.id for item in items}


@pytest.fixture(scope="module")
def base():
    return plan_scenes(SCENES, ROWS, error_mix=WITHOUT_BOX_OFF)


@pytest.fixture(scope="module")
def extension(base):
    return plan_scenes(SCENES, ROWS, base.to_parent(), test_per_cell=60, seed=3)


def test_extending_adds_only_the_missing_items(extension):
    assert Counter((item.task, item.split) for item in extension.items) == {
        ("classification", "test"): 16,
        ("detection", "test"): 16,
    }


def test_the_counts_of_an_extension_cover_the_parent(base, extension):
    built = {(count.task, count.split, count.error_type): count.built for count in extension.summary.counts}
    assert Counter(built) == Counter(
        (item.task, item.split, item.error_type) for item in base.items + extension.items
    )


def test_every_limit_holds_over_the_parent_and_the_extension(base, extension):
    items = base.items + extension.items
    assert max(Counter(item.image_file.digest for item in items).values()) <= 3
    assert max(Counter((item.task, item.source_id) for item in items).values()) == 1
    assert max(Counter(item.gt_class for item in items).values()) <= 12
    assert set(Counter(item.pair_id for item in items).values()) == {2}
    assert sum("tp_jittered" in item.tags for item in items) == round(0.2 * 32)


def test_a_new_error_type_catches_up_first(extension):
    assert sum(item.error_type == "box_off" for item in extension.items) >= 3


def test_a_new_error_type_with_no_slot_names_a_size_that_has_one(base):
    plan = plan_scenes(SCENES, ROWS, base.to_parent())
    (note,) = [note for note in plan.summary.notes if note.startswith("box_off")]
    plan = plan_scenes(SCENES, ROWS, base.to_parent(), test_per_cell=int(note.split()[-1].rstrip(".")))
    assert "box_off" in {item.error_type for item in plan.items}


def test_the_splits_of_the_parent_win(base):
    parent = base.to_parent()
    for item in parent.items:
        item.split = {"test": "dev", "dev": "test"}[item.split]
    plan = plan_scenes(SCENES, ROWS, parent, test_per_cell=60, dev_per_cell=60)
    reused = [item for item in plan.items if item.image_file.digest in parent.items_by_photo]
    assert reused
    assert all(item.split == parent.items_by_photo[item.image_file.digest][0].split for item in reused)


def test_a_near_duplicate_of_a_parent_image_that_is_gone_enters_no_other_split(base):
    parent, annotated_images = base.to_parent(), create_scenes(180, ROWS)[90:]
    dev_item = next(item for item in parent.items if item.split == "dev")
    dev_item.phash = 77
    for annotated_image in annotated_images[:45]:
        annotated_image.phash = 76
    plan = plan_scenes(annotated_images, ROWS, parent, test_per_cell=200, dev_per_cell=20)
    duplicates = {annotated_image.image_file.digest for annotated_image in annotated_images[:45]}
    assert {(item.split, item.group_id) for item in plan.items if item.image_file.digest in duplicates} == {
        ("dev", dev_item.group_id)
    }


def test_the_band_of_an_extension_covers_the_rows_of_the_parent(base):
    plan = plan_scenes(SCENES, ROWS, base.to_parent(), error_mix={"box_slightly_off": {"band": [0.8, 0.88]}})
    assert plan.summary.error_specs["box_slightly_off"].band == (0.75, 0.88)


def test_a_parent_of_another_style_is_refused(base):
    with pytest.raises(UserError, match="set `style: crop_context`"):
        plan_scenes(SCENES, ROWS, base.to_parent(), style="crop_tight")


@pytest.fixture(scope="module")
def shared_items(base):
    """The items of an annotation that serves both tasks, and of which no other item copies the box."""
    copied = {
        (item.image_file.digest, item.box) for item in base.items if item.error_type == "box_wrong_object"
    }
    counts = Counter(
        item.source_id for item in base.items if (item.image_file.digest, item.gt_box) not in copied
    )
    source_id = next(source_id for source_id, count in counts.items() if count == 2)
    return [item for item in base.items if item.source_id == source_id]


def test_excluding_an_item_replaces_its_annotation_in_every_task_and_nothing_else(base, shared_items):
    plan = plan_scenes(SCENES, ROWS, error_mix=WITHOUT_BOX_OFF, exclude=[shared_items[0].id])
    assert get_ids(base.items) - get_ids(plan.items) == get_ids(shared_items)
    assert set(plan.summary.retired_ids) == get_ids(shared_items)
    assert len(plan.items) == len(base.items)


@pytest.mark.parametrize("config", [{"style": "crop_tight"}, {"seed": 1, "test_per_cell": 2000}])
def test_an_exclusion_holds_when_the_items_change(base, config):
    excluded = [item for item in base.items if item.task == "detection"][:12]
    plan = plan_scenes(SCENES, ROWS, exclude=[item.id for item in excluded], **config)
    assert {item.source_id for item in plan.items}.isdisjoint(item.source_id for item in excluded)


def test_a_longer_list_keeps_earlier_replacements_and_can_name_one(base):
    entries = [item.id for item in base.items[:10]]
    first = plan_scenes(SCENES, ROWS, error_mix=WITHOUT_BOX_OFF, exclude=entries)
    replacement = next(item for item in first.items if item.id not in get_ids(base.items))
    second = plan_scenes(SCENES, ROWS, error_mix=WITHOUT_BOX_OFF, exclude=[*entries, replacement.id])
    assert {item.source_id for item in first.items if item.id not in get_ids(second.items)} == {
        replacement.source_id
    }


def test_an_excluded_annotation_is_not_used_as_the_wrong_object(base):
    item = next(item for item in base.items if item.error_type == "box_wrong_object")
    annotated_image = next(
        annotated_image
        for annotated_image in SCENES
        if annotated_image.image_file.digest == item.image_file.digest
    )
    source_id = next(
        annotation.source_id for annotation in annotated_image.objects if annotation.box == item.box
    )
    entry = "b" * 7 + compute_annotation_key(item.image_file.digest, source_id)
    assert (
        item.id in plan_scenes(SCENES, ROWS, error_mix=WITHOUT_BOX_OFF, exclude=[entry]).summary.retired_ids
    )


def test_with_no_spare_object_the_cell_loses_pairs_and_retires_both_items():
    annotated_images = create_scenes(8, ROWS[:4])
    before = plan_scenes(annotated_images, ROWS, tasks=["detection"])
    after = plan_scenes(
        annotated_images, ROWS, tasks=["detection"], exclude=[item.id for item in before.items[:9]]
    )
    assert len(after.items) < len(before.items)
    assert set(Counter(item.pair_id for item in after.items).values()) == {2}
    assert get_ids(before.items) - get_ids(after.items) <= set(after.summary.retired_ids)


def test_an_unknown_id_gets_a_note():
    assert (
        "1 of the ids in `exclude`"
        in plan_scenes(SCENES, ROWS, exclude=["0123456789abcdef"]).summary.notes[0]
    )


def test_an_id_of_the_released_format_is_excluded_through_the_parent(base):
    parent = base.to_parent()
    item = parent.items[0]
    item.id = "0123456789abcdef"
    plan = plan_scenes(SCENES, ROWS, parent, error_mix=WITHOUT_BOX_OFF, exclude=[item.id])
    assert {other.id for other in parent.items if other.pair_id == item.pair_id} <= set(
        plan.summary.retired_ids
    )
    assert len(plan.items) == len(plan.summary.retired_ids)


def test_an_extension_keeps_the_exclusions_of_its_parent(base):
    excluded = base.items[:12]
    parent = plan_scenes(
        SCENES, ROWS, error_mix=WITHOUT_BOX_OFF, exclude=[item.id for item in excluded]
    ).to_parent()
    plan = plan_scenes(SCENES, ROWS, parent, test_per_cell=2000)
    assert {item.source_id for item in plan.items}.isdisjoint(item.source_id for item in excluded)
    assert get_ids(excluded) <= set(plan.summary.retired_ids)


def test_a_retired_partner_that_an_extension_brings_back_is_no_longer_retired(base):
    parent = base.to_parent()
    parent.manifest.retired_ids = sorted(get_ids(base.items))
    parent.items = []
    plan = plan_scenes(SCENES, ROWS, parent, error_mix=WITHOUT_BOX_OFF)
    assert get_ids(plan.items) & get_ids(base.items)
    assert get_ids(plan.items).isdisjoint(plan.summary.retired_ids)
