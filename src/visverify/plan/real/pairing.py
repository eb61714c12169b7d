"""Pair each real error with the unchanged label that looks most like it without the image."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from visverify import comparison
from visverify.errors.base import get_bounding_box
from visverify.geometry.masks import Mask
from visverify.grading import JITTER_TAG
from visverify.hashing import compute_digest, create_rng
from visverify.plan.context import PartitionPlan, PlanContext
from visverify.plan.eligibility import EXCLUDED
from visverify.plan.features import FloatArray
from visverify.plan.objective import MAX_NAME_IMBALANCE
from visverify.plan.partitions import Partition
from visverify.plan.pool import Pool
from visverify.plan.proposals import POINT_DEPTH_RANGE, find_target_point
from visverify.plan.real.candidates import CandidateFinder, RealCandidate, may_show_class
from visverify.plan.real.confusions import add_contrast
from visverify.plan.records import Item, Pair, get_image_fields
from visverify.tasks import BOX_SET_TASK, NO_ERROR, TASK_SPECS, Split, Task

type Cell = tuple[Task, Split]

_SHORTLIST_SIZE = 8  #: controls compared on all features; more match masks more closely, and take longer
#: In squared feature distance, for a control whose image needs its remaining capacity for errors.
_CONTESTED_IMAGE_COST = 4.0
#: These types keep their class, so a control of another class is acceptable within `MAX_NAME_IMBALANCE`.
_GEOMETRY_TYPES = (comparison.REAL_BOX, comparison.REAL_MASK)


class _ControlKey(NamedTuple):
    """An error and its control agree on all of these."""

    task: Task
    split: Split
    is_for_class_error: bool
    box_count: int
    name: str | None  #: None stands for any


class _Controls(NamedTuple):
    candidates: list[RealCandidate]
    features: FloatArray  #: their `coarse_features`


class RealPairSelector:
    """Adds the real pairs of one partition to `plan`, within the photo and class limits of all tasks."""

    def __init__(self, partition: Partition, context: PlanContext, pool: Pool, plan: PartitionPlan) -> None:
        """`plan` may hold pairs already; their items must be counted in `pool` and `plan.caps`."""
        self._partition, self._context, self._pool, self._plan = partition, context, pool, plan
        images, min_object_px = partition.annotated_images, partition.images.min_object_px
        self._confused_names = partition.images.confused_names
        self._finder = CandidateFinder(
            images, pool, context.classes, context.real_specs, self._confused_names, min_object_px
        )
        self._errors = [error for task in partition.pair_counts for error in self._finder.list_errors(task)]
        self._errors.sort(key=lambda error: compute_digest(context.seed, _get_error_key(error)))
        self._error_counts = Counter(key[0] for key in set(map(_get_error_key, self._errors)))  # by photo
        self._group_controls = cache(self._group_controls_by_key)
        self._get_controls = cache(self._collect_controls)
        self._used: set[tuple[str, ...]] = set()
        self._name_imbalance: Counter[tuple[Task, str]] = Counter()
        self.refresh_usage()

    def refresh_usage(self) -> None:
        """Take account of the items of the parent, and of those that any allocator has added to the plan."""
        items = [item for pair in self._plan.pairs for item in pair.items]
        self._used.update(
            _get_usage_key(item.task, item.split, item.image_file.digest, item.source_id, item.error_type)
            for item in items
        )
        self._used.update(
            _get_usage_key(item.task, item.split, item.photo_id, item.source_id, item.error_type)
            for item in self._partition.parent_items
        )
        self._name_imbalance.clear()
        for item in items:
            self._name_imbalance[item.task, item.proposed_class] += -1 if item.error_type == NO_ERROR else 1

    def add_pairs(self, pair_counts: Mapping[Cell, int]) -> list[Pair]:
        """Add up to `pair_counts` pairs to the plan, and return them.

        Errors are taken in random order, which keeps their real mix. An error that suits several tasks is
        used in a second one only after every other error has had its turn.
        """
        variants: dict[tuple[str, ...], list[RealCandidate]] = defaultdict(list)
        for error in self._errors:
            variants[_get_error_key(error)].append(error)
        pairs, built = [], Counter[Cell]()
        for may_raise_cap in (False, True):
            queue = list(variants.values())
            while queue:
                next_queue = []
                for errors in queue:
                    for error in sorted(errors, key=lambda error: built[_get_cell(error)]):
                        cell = _get_cell(error)
                        if built[cell] < pair_counts.get(cell, 0) and (
                            pair := self._add_pair(error, may_raise_cap=may_raise_cap)
                        ):
                            built[cell] += 1
                            pairs.append(pair)
                            next_queue.append(errors)
                            break
                queue = next_queue
        return pairs

    def replace_item(self, pair: Pair, old: Item) -> Item | None:
        """Put another candidate in the place of `old` in `pair`. If there is none, remove `pair`."""
        self._release_item(old)
        kept, new = pair.incorrect if old is pair.correct else pair.correct, None
        if old is pair.correct:
            error = next(error for error in self._errors if _is_candidate_of(error, kept))
            controls = self._rank_controls(error, may_raise_cap=True, is_new_pair=False)
            new = next(filter(None, (self._create_item(c, old.depth, old.pair_id) for c in controls)), None)
            pair.correct = new or old
        else:
            errors = (error for error in self._errors if self._can_replace(error, old, kept))
            new = next(filter(None, (self._create_item(e, old.depth, old.pair_id) for e in errors)), None)
            pair.incorrect = new or old
        if new:
            self._count_item(new)
        else:
            self._release_item(kept)
            self._plan.pairs[:] = [other for other in self._plan.pairs if other is not pair]
        return new

    def take_capacity(self, item: Item) -> None:
        """Count `item` against its image's limit, and keep its object from the synthetic error types."""
        pool, photo_id = self._pool, item.image_file.digest
        if item.task != BOX_SET_TASK and (index := pool.indices.get((photo_id, item.source_id))) is not None:
            pool.mark_used(index, item.task, item.error_type)
        else:
            pool.capacity[pool.image_indices[photo_id]] -= 1

    def _can_replace(self, error: RealCandidate, old: Item, control: Item) -> bool:
        return (
            (*_get_cell(error), error.error_type, error.name)
            == (old.task, old.split, old.error_type, old.proposed_class)
            and (error.gt_name == old.gt_class or not TASK_SPECS[old.task].has_options)
            and len(error.proposed_boxes) == len(control.boxes)
            and self._is_available(error)
        )

    def _add_pair(self, error: RealCandidate, *, may_raise_cap: bool) -> Pair | None:
        if not (self._is_available(error) and (may_raise_cap or self._get_headroom(error) > 0)):
            return None
        rng = create_rng(self._context.seed, error.task, _get_error_key(error))
        depth = rng.uniform(*POINT_DEPTH_RANGE)
        if not (incorrect := self._create_item(error, depth, "")):
            return None
        for control in self._rank_controls(error, may_raise_cap=may_raise_cap, is_new_pair=True):
            pair_id = compute_digest("pair", error.task, (control.photo_id, control.annotation.source_id))
            if correct := self._create_item(control, depth, pair_id):
                incorrect.pair_id = pair_id
                self._plan.pairs.append(pair := Pair(incorrect, correct))
                for item in pair.items:
                    self._count_item(item)
                return pair
        return None

    def _rank_controls(
        self, error: RealCandidate, *, may_raise_cap: bool, is_new_pair: bool
    ) -> Iterator[RealCandidate]:
        """Yield the best controls for `error`. Unless `is_new_pair`, `error` is counted already."""

        def is_permitted(control: RealCandidate) -> bool:
            required_capacity = 1 + (is_new_pair and control.photo_id == error.photo_id)
            required_headroom = 1 + (is_new_pair and control.gt_name == error.gt_name)
            return (
                control.annotation is not error.annotation
                and self._get_capacity(control) >= required_capacity
                and (may_raise_cap or self._get_headroom(control) >= required_headroom)
                and self._is_available(control)
                and self._finder.is_visible(control, error)
                and not (  # The error's true class is one of the control's options.
                    TASK_SPECS[error.task].has_options
                    and may_show_class(
                        control.image, control.annotation, error.gt_name, self._context.classes
                    )
                )
            )

        def compute_cost(control: RealCandidate) -> float:
            is_contested = self._error_counts[control.photo_id] >= self._get_capacity(control)
            distance = float(_measure_distances(control.features, error.features))
            return distance + _CONTESTED_IMAGE_COST * is_contested

        is_for_class_error = error.error_type == comparison.REAL_CLASS
        key = _ControlKey(*_get_cell(error), is_for_class_error, len(error.proposed_boxes), error.name)
        keys = [key]
        if (
            may_raise_cap  # A control of the same class is worth more than the cap.
            and error.error_type in _GEOMETRY_TYPES
            and self._name_imbalance[error.task, error.name] < MAX_NAME_IMBALANCE
        ):
            keys.append(key._replace(name=None))
        for controls in filter(None, map(self._get_controls, keys)):
            order = np.argsort(_measure_distances(controls.features, error.coarse_features), kind="stable")
            nearest = filter(is_permitted, (controls.candidates[index] for index in order.tolist()))
            yield from sorted(islice(nearest, _SHORTLIST_SIZE), key=compute_cost)

    def _group_controls_by_key(
        self, task: Task, is_for_class_error: bool
    ) -> dict[_ControlKey, list[RealCandidate]]:
        groups = defaultdict(list)
        for control in self._finder.list_controls(task, is_for_class_error=is_for_class_error):
            for name in (control.name, None):
                key = _ControlKey(*_get_cell(control), is_for_class_error, len(control.proposed_boxes), name)
                groups[key].append(control)
        return groups

    def _collect_controls(self, key: _ControlKey) -> _Controls | None:
        candidates = self._group_controls(key.task, key.is_for_class_error).get(key)
        return (
            _Controls(candidates, np.array([c.coarse_features for c in candidates])) if candidates else None
        )

    def _get_capacity(self, candidate: RealCandidate) -> int:
        return int(self._pool.capacity[self._pool.image_indices[candidate.photo_id]])

    def _get_headroom(self, candidate: RealCandidate) -> int:
        return int(self._plan.caps.get_headroom()[self._pool.name_indices[candidate.gt_name]])

    def _is_available(self, candidate: RealCandidate) -> bool:
        source_id, photo_id = candidate.annotation.source_id, candidate.photo_id
        return (
            _get_usage_key(*_get_cell(candidate), photo_id, source_id, candidate.error_type) not in self._used
            and self._get_capacity(candidate) > 0
            and candidate.annotation.unfit != EXCLUDED
            and not (candidate.task == BOX_SET_TASK and photo_id in self._pool.photos_with_exclusions)
            and candidate.is_valid
        )

    def _create_item(self, candidate: RealCandidate, depth: float, pair_id: str) -> Item | None:
        """Return the item of `candidate`, or None if its masks share no target point at `depth`."""
        image, annotation, domain = candidate.image, candidate.annotation, self._partition.images.domain
        shape, ground_truth = candidate.shape, candidate.ground_truth
        if candidate.task == BOX_SET_TASK:
            shape = ground_truth = (0, 0, *image.image_file.size)
        is_perturbed = candidate.error_type == NO_ERROR and candidate.iou < 1
        description = self._context.classes.get_description(domain, candidate.name)
        item = Item(
            **get_image_fields(image),
            pair_id=pair_id,
            task=candidate.task,
            domain=domain,
            subset=annotation.subset,
            source_id=annotation.source_id,
            gt_class=candidate.gt_name,
            proposed_class=candidate.name,
            description=add_contrast(description, self._confused_names.get(candidate.name, ())),
            gt_box=get_bounding_box(ground_truth),
            box=get_bounding_box(shape),
            gt_boxes=candidate.gt_boxes,
            boxes=candidate.proposed_boxes,
            depth=depth,
            error_type=candidate.error_type,
            iou=candidate.iou,
            tags=[JITTER_TAG] if is_perturbed else [],
            is_real=True,
        )
        if isinstance(shape, Mask) and isinstance(ground_truth, Mask):
            rng = create_rng(self._context.seed, candidate.photo_id, annotation.source_id)
            item.mask, item.gt_mask = shape.to_rle(), ground_truth.to_rle()
            item.point = find_target_point(ground_truth, shape, depth, rng)
            return item if item.point else None
        return item

    def _count_item(self, item: Item) -> None:
        caps, name_index = self._plan.caps, self._pool.name_indices[item.gt_class]
        if caps.get_headroom()[name_index] <= 0:
            caps.raise_limit(
                name_index, f"no real error of a class under the cap could fill a {item.task} slot"
            )
        caps.counts[name_index] += 1
        self.take_capacity(item)
        self._used.add(
            _get_usage_key(item.task, item.split, item.image_file.digest, item.source_id, item.error_type)
        )
        self._name_imbalance[item.task, item.proposed_class] += -1 if item.error_type == NO_ERROR else 1

    def _release_item(self, item: Item) -> None:
        self._pool.capacity[self._pool.image_indices[item.image_file.digest]] += 1
        self._plan.caps.counts[self._pool.name_indices[item.gt_class]] -= 1


def _measure_distances(features: FloatArray, origin: FloatArray) -> FloatArray:
    """Return the squared distance of each row. Rounding makes it independent of the summation order."""
    return ((features - origin) ** 2).sum(axis=-1).round(6)


def _get_cell(candidate: RealCandidate) -> Cell:
    return candidate.task, candidate.image.split


def _get_error_key(error: RealCandidate) -> tuple[str, str, str, str]:
    """Return a key that the candidates of one real error share, whatever their task."""
    return error.photo_id, error.annotation.source_id, error.error_type, error.name


def _get_usage_key(
    task: Task, split: Split, photo_id: str, source_id: str, error_type: str
) -> tuple[str, ...]:
    """Return a key that permits one item per object and task; in `train`, one per error type too."""
    return task, photo_id, source_id, error_type if split == "train" else ""


def _is_candidate_of(error: RealCandidate, item: Item) -> bool:
    key = item.image_file.digest, item.source_id, item.error_type, item.proposed_class
    return error.task == item.task and _get_error_key(error) == key
