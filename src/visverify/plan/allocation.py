"""Fill the cells of one partition with pairs, and replace single items afterwards."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from random import Random

import numpy as np

from visverify.errors import ErrorType
from visverify.errors.base import get_bounding_box
from visverify.geometry.masks import Mask
from visverify.hashing import compute_digest, create_rng
from visverify.plan import shortfalls
from visverify.plan.class_caps import ClassCaps
from visverify.plan.completeness.allocation import BoxSetAllocator
from visverify.plan.context import PartitionPlan, PlanContext
from visverify.plan.distractors import OPTION_COUNT, DistractorSampler
from visverify.plan.labels import LabelSampler
from visverify.plan.partitions import Partition
from visverify.plan.pool import Pool
from visverify.plan.proposals import POINT_DEPTH_RANGE
from visverify.plan.quotas import Quota, Slot, compute_shares
from visverify.plan.records import CountKey, Item, Pair, get_image_fields
from visverify.plan.selection import Selection, Selector
from visverify.tasks import BOX_SET_TASK, CROSS_SUBSET_TAG, GT_VERIFIED_TAG, NO_ERROR, TASK_SPECS, Split, Task

_MAX_ATTEMPTS = 3  #: consecutive target IoUs at which a type may fail before it counts as exhausted


class Allocator:
    """Plans one partition: allocates the slots of each cell, and has a `Selector` fill them."""

    def __init__(self, partition: Partition, context: PlanContext) -> None:
        self._partition, self._context, self._tasks = partition, context, partition.object_tasks
        self._seed = context.seed, partition.images.domain, partition.name
        self.pool = pool = Pool(partition, context.classes, context.parent_items, context.seed)
        self._labels = {
            task: LabelSampler(
                pool.class_counts[task], partition.images.cross_domain_classes, context.classes
            )
            for task in self._tasks
        }
        self._has_own_distractors = {task: np.ones(len(pool.candidates), bool) for task in self._tasks}
        for task in self._tasks:
            if TASK_SPECS[task].has_options and pool.candidates:
                in_subset, in_domain = np.array(
                    list(map(self._labels[task].count_distractors, pool.candidates))
                ).T
                # Among names of other domains, the true option would show without the image.
                pool.is_eligible[task] &= in_domain >= partition.images.min_option_count - 1
                self._has_own_distractors[task] = in_subset >= np.minimum(in_domain, OPTION_COUNT - 1)

    def fill_partition(self) -> PartitionPlan:
        """Return as many of the requested pairs as the partition's images allow."""
        self.pool.reset_usage()
        requested: Counter[Split] = Counter()
        for task in self._tasks:
            requested.update(self._partition.pair_counts[task])
        object_item_count = sum(
            min(2 * count, self.pool.count_supply(self._tasks, split)) for split, count in requested.items()
        )
        set_pair_count = sum(self._partition.pair_counts.get(BOX_SET_TASK, {}).values())
        plan = self._fill_cells(object_item_count + min(2 * set_pair_count, len(self.pool.set_candidates)))
        if plan.caps.is_too_loose(2 * len(plan.pairs)):
            self.pool.reset_usage()
            plan = self._fill_cells(2 * len(plan.pairs))
        for task in self._tasks:
            self._set_options(
                task, [pair.items for pair in plan.pairs if pair.correct.task == task], plan.pairs
            )
        return plan

    def restore_plan(self, plan: PartitionPlan) -> None:
        """Resume from the state in which `fill_partition` returned `plan`, possibly in another process."""
        self.pool.reset_usage()
        self._start_plan(plan)
        for pair in plan.pairs:
            self._restore_pair(pair)

    def replace_item(self, pair: Pair, old: Item) -> Item | None:
        """Replace `old` in `pair` with an item of another object, and return that item.

        If there is none, remove `pair` from the plan and return None.
        """
        task, split, selector = old.task, old.split, self._selectors[old.task]
        rng = create_rng(self._seed, old.pair_id, old.image_file.digest, old.source_id)
        self._release_item(old)
        selector.update_name_imbalance(pair.incorrect.proposed_class, pair.correct.proposed_class, -1)
        if old is pair.correct:
            kept = pair.incorrect
            shape = Mask.from_shape(kept.mask, kept.image_file.size) if kept.mask else kept.box
            incorrect = Selection(self._get_index(kept), kept.proposed_class, shape)
            correct = selector.select_control(incorrect, split, old.depth, rng)
            new = correct and self._create_item(
                correct, task, None, old.depth, old.pair_id, may_raise_cap=True
            )
            pair.correct = new or old
        else:
            kept, new = pair.correct, None
            for error in self._list_replacement_errors(task, old.error_type, rng):
                slot = Slot(error, old.band_fraction)
                if selected := selector.select_pair(slot, split, old.depth, rng, self._get_index(kept)):
                    pair.incorrect = new = self._create_item(
                        selected.incorrect,
                        task,
                        slot,
                        old.depth,
                        old.pair_id,
                        may_raise_cap=selected.may_raise_cap,
                    )
                    break
        if new is None:
            self._release_item(kept)
            self._plan.pairs[:] = [other for other in self._plan.pairs if other is not pair]
        else:
            self._set_options(task, [[new]], self._plan.pairs)
        return new

    def add_pair(self, task: Task, split: Split, error_type: str, pair_key: str) -> Pair | None:
        """Add a pair to the plan, of `error_type` if possible, and return it. `pair_key` seeds it."""
        if task == BOX_SET_TASK:
            return self.box_sets.add_pair(split, error_type, pair_key)
        rng = create_rng(self._seed, pair_key)
        for error in self._list_replacement_errors(task, error_type, rng):
            if pair := self._create_pair(Slot(error, rng.random()), task, split, (pair_key, error.name)):
                self._plan.pairs.append(pair)
                self._set_options(task, [pair.items], self._plan.pairs)
                return pair
        return None

    def _create_plan(self, expected_item_count: int) -> PartitionPlan:
        """Return the plan that `_fill_cells` adds to."""
        return PartitionPlan(
            [], Counter(), {}, ClassCaps(self.pool.names, self._partition, expected_item_count)
        )

    def _restore_pair(self, pair: Pair) -> None:
        if pair.correct.task == BOX_SET_TASK:
            for item in pair.items:
                self.pool.capacity[self.pool.image_indices[item.image_file.digest]] -= 1
            return
        self._selectors[pair.correct.task].update_name_imbalance(
            pair.incorrect.proposed_class, pair.correct.proposed_class
        )
        for item in pair.items:
            self.pool.mark_used(self._get_index(item), item.task, item.error_type)

    def _start_plan(self, plan: PartitionPlan) -> None:
        self._plan = plan
        self.box_sets = BoxSetAllocator(self._partition, self._context, self.pool, plan)
        self._selectors = {
            task: Selector(
                self.pool,
                task,
                self._labels[task],
                plan.caps,
                self._has_own_distractors[task],
                self._context.seed,
            )
            for task in self._tasks
        }

    def _fill_cells(self, expected_item_count: int) -> PartitionPlan:
        """Return a filled plan. Scarce tasks go first; if images are too few, each gets an equal share."""
        pool = self.pool
        plan = self._create_plan(expected_item_count)
        self._start_plan(plan)
        self.box_sets.fill_cells()
        tasks = sorted(
            self._tasks, key=lambda task: (pool.is_eligible[task].sum(), TASK_SPECS[task].has_options)
        )
        for position, task in enumerate(tasks):
            quota, slots = self._create_quota(task), {}
            for split, pair_count in self._partition.pair_counts[task].items() if quota.shares else ():
                fair_share = pool.count_supply(tasks[position:], split) / (len(tasks) - position)
                slot_count = min(pair_count, round(fair_share / 2), pool.count_supply([task], split) // 2)
                slots[split] = [quota.allocate_slot() for _ in range(slot_count)]
                unfilled = +quota.preview_counts(pair_count - slot_count)
                for error, count in (Counter(slot.error for slot in slots[split]) + unfilled).items():
                    plan.planned_counts.update(
                        {CountKey(task, split, name): count for name in (error.name, NO_ERROR)}
                    )
                for name in [*(error.name for error in unfilled), NO_ERROR] if unfilled else ():
                    plan.reasons[CountKey(task, split, name)] = shortfalls.describe_exhausted_cell(
                        task, split, self.pool
                    )
            for split in reversed(slots):  # `dev` has fewer objects to choose from than `test`.
                plan.pairs.extend(self._fill_cell(task, split, slots[split], quota))
        return plan

    def _create_quota(self, task: Task) -> Quota:
        """Return the quota of `task`. Masks of one class, one per image, get only the possible types."""
        partition, pool = self._partition, self.pool
        errors = [error for error in self._context.errors.values() if task in error.spec.tasks]
        eligible = (pool.candidates[index] for index in np.flatnonzero(pool.is_eligible[task]))
        has_single_objects = (
            TASK_SPECS[task].geometry == "mask"
            and len(self._labels[task].frequency) == 1
            and all(len(candidate.annotated_image.objects) == 1 for candidate in eligible)
        )
        possible = [
            error for error in errors if error.is_cross_domain or (error.reshape and error.spec.same_object)
        ]
        shares = compute_shares(possible, equal=True) if has_single_objects else {}
        for error in set(errors).difference(possible) if shares else ():
            for split in partition.pair_counts[task]:
                self._plan.reasons[CountKey(task, split, error.name)] = shortfalls.NOT_POSSIBLE
        splits = partition.pair_counts[task]
        existing = Counter(
            item.error_type for item in partition.parent_items if item.task == task and item.split in splits
        )
        existing_counts = {name: count * partition.cell_share for name, count in existing.items()}
        return Quota(shares or compute_shares(errors), (self._seed, task), existing_counts)

    def _fill_cell(self, task: Task, split: Split, slots: list[Slot], quota: Quota) -> Iterator[Pair]:
        """Yield pairs for `slots`, starting with the error type that the fewest objects can take.

        The slots of a type that finds no more pairs are reallocated to the other types of `quota`.
        """
        selector, reasons = self._selectors[task], self._plan.reasons
        exhausted: dict[ErrorType, str] = {}  # with the reason
        support = {error: selector.estimate_eligible_share(error, split) for error in quota.shares}
        queue = sorted(slots, key=lambda slot: support[slot.error])
        last_cross_subset_error = None
        for position, slot in enumerate(queue):
            error, pair = slot.error, None
            if error is last_cross_subset_error and (
                others := self._list_same_subset_swaps(task, split, quota, exhausted)
            ):
                # A cross-subset swap can show without the image, so every second one is reallocated.
                reasons[CountKey(task, split, error.name)] = shortfalls.NO_SUBSET_NAME
                queue.append(quota.allocate_slot(others))
                last_cross_subset_error = None
                continue
            if error not in exhausted and (pair := self._fill_slot(slot, task, split, quota, position)):
                is_cross_subset = error.select_names and CROSS_SUBSET_TAG in pair.incorrect.tags
                last_cross_subset_error = error if is_cross_subset and position < len(slots) else None
                yield pair
                continue
            is_empty = self.pool.count_supply([task], split) < 2
            if is_empty:
                exhausted.setdefault(error, shortfalls.describe_exhausted_cell(task, split, self.pool))
            elif error not in exhausted:
                exhausted[error] = shortfalls.describe_shortage(
                    error, selector.diagnose_shortage(slot, split)
                )
            reasons[CountKey(task, split, error.name)] = exhausted[error]
            if not is_empty and (other_slot := quota.reallocate_slot(error, exhausted)):
                queue.append(other_slot)
            else:
                lacks_controls = shortfalls.NO_CONTROL in exhausted.values()
                reasons[CountKey(task, split, NO_ERROR)] = (
                    shortfalls.NO_CONTROL if lacks_controls else exhausted[error]
                )

    def _fill_slot(self, slot: Slot, task: Task, split: Split, quota: Quota, position: int) -> Pair | None:
        """Return a pair of the type of `slot`, at its target IoU or one of the next in `quota`."""
        for attempt in range(_MAX_ATTEMPTS if slot.error.spec.band else 1):
            if pair := self._create_pair(slot, task, split, (position, attempt)):
                return pair
            slot = quota.create_slot(slot.error)
        return None

    def _list_same_subset_swaps(
        self, task: Task, split: Split, quota: Quota, exhausted: Collection[ErrorType]
    ) -> list[ErrorType]:
        """Return the class swaps of `quota` that have a name from an available object's own subset."""
        swaps = [
            error
            for error in quota.shares
            if error.select_names and not error.is_cross_domain and error not in exhausted
        ]
        return [error for error in swaps if self._selectors[task].has_same_subset_swaps(error, split)]

    def _list_replacement_errors(self, task: Task, preferred: str, rng: Random) -> list[ErrorType]:
        """Return the error types of `task` in use: the one named `preferred`, then the rest shuffled."""
        errors = list(
            compute_shares(error for error in self._context.errors.values() if task in error.spec.tasks)
        )
        return sorted(rng.sample(errors, len(errors)), key=lambda error: error.name != preferred)

    def _create_pair(self, slot: Slot, task: Task, split: Split, pair_key: object) -> Pair | None:
        """Return a pair for `slot`, seeded by `pair_key`, or None if none is feasible."""
        rng = create_rng(self._seed, task, split, pair_key)
        depth = rng.uniform(*POINT_DEPTH_RANGE)
        if (selected := self._selectors[task].select_pair(slot, split, depth, rng)) is None:
            return None
        # An object is the correct item of a task once, also across a dataset and its parent.
        pair_id = compute_digest("pair", task, self.pool.candidates[selected.correct.candidate_index].key)
        return Pair(
            self._create_item(
                selected.incorrect, task, slot, depth, pair_id, may_raise_cap=selected.may_raise_cap
            ),
            self._create_item(
                selected.correct, task, None, depth, pair_id, may_raise_cap=selected.may_raise_cap
            ),
        )

    def _create_item(
        self,
        selection: Selection,
        task: Task,
        slot: Slot | None,
        depth: float,
        pair_id: str,
        *,
        may_raise_cap: bool,
    ) -> Item:
        """Return the item for `selection`, counted against every limit. A correct item has no `slot`."""
        pool, caps, images = self.pool, self._plan.caps, self._partition.images
        error_type, name_index = (
            slot.error.name if slot else NO_ERROR,
            pool.name_index[selection.candidate_index],
        )
        if may_raise_cap and caps.get_headroom()[name_index] <= 0:
            caps.raise_limit(int(name_index), f"no class under the cap could fill a {task} slot")
        caps.counts[name_index] += 1
        pool.mark_used(selection.candidate_index, task, error_type)
        candidate, shape = pool.candidates[selection.candidate_index], selection.shape
        annotated_image, ground_truth = candidate.annotated_image, candidate.get_ground_truth(task)
        gt_mask = ground_truth.to_rle() if isinstance(ground_truth, Mask) else None
        name_domain = images.cross_domain_classes.get(selection.name, (images.domain,))[0]
        return Item(
            **get_image_fields(annotated_image),
            pair_id=pair_id,
            task=task,
            domain=images.domain,
            subset=candidate.annotation.subset,
            source_id=candidate.annotation.source_id,
            gt_class=candidate.name,
            proposed_class=selection.name,
            description=self._context.classes.get_description(name_domain, selection.name),
            gt_box=get_bounding_box(ground_truth),
            box=get_bounding_box(shape),
            gt_mask=gt_mask,
            mask=shape.to_rle() if isinstance(shape, Mask) and shape is not ground_truth else gt_mask,
            point=selection.point,
            depth=depth,
            error_type=error_type,
            band_fraction=slot.band_fraction if slot else 0,
            iou=selection.iou,
            tags=[
                *([GT_VERIFIED_TAG] if pool.is_verified[task][selection.candidate_index] else []),
                *selection.tags,
            ],
        )

    def _release_item(self, item: Item) -> None:
        """Remove `item` from the counts of its image and class. Its object stays marked as used."""
        index = self._get_index(item)
        self.pool.release_capacity(index)
        self._plan.caps.counts[self.pool.name_index[index]] -= 1

    def _get_index(self, item: Item) -> int:
        return self.pool.indices[item.image_file.digest, item.source_id]

    def _set_options(self, task: Task, item_sets: Sequence[Sequence[Item]], pairs: Sequence[Pair]) -> None:
        """Give the items of each of `item_sets` shared options. `pairs` are all of the partition's."""
        if not TASK_SPECS[task].has_options:
            return
        items = [item for pair in pairs for item in pair.items if item.task == task]
        min_option_count = self._partition.images.min_option_count
        sampler = DistractorSampler(items, self._labels[task], self._context.classes, min_option_count)
        for item_set in item_sets:
            entries = [(item, self.pool.candidates[self._get_index(item)]) for item in item_set]
            sampler.set_options(entries, create_rng(self._seed, item_set[0].pair_id, item_set[0].source_id))
