"""Pair incorrect box sets with correct ones of the same class and box count, and similar geometry."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np

from visverify.errors import ErrorType
from visverify.hashing import compute_digest, create_rng
from visverify.plan import shortfalls
from visverify.plan.completeness.candidates import SetCandidate, SetProposal
from visverify.plan.completeness.features import Imbalance
from visverify.plan.context import PartitionPlan, PlanContext
from visverify.plan.partitions import Partition
from visverify.plan.pool import Pool
from visverify.plan.quotas import Quota, compute_shares
from visverify.plan.records import CountKey, Item, Pair, get_image_fields
from visverify.tasks import BOX_SET_TASK, NO_ERROR, Split

_SETS_PER_PAIR = 6  #: compared for each pair; more give closer matches, but favour typical layouts
_MAX_CONTROLS = 200  #: compared with each proposal, which keeps the time for a pair constant
#: Between the features of a pair. A lower limit leaks less, but finds fewer pairs on few images.
_MAX_DISTANCE = 4.0
_MAX_FALLBACK_DISTANCE = 3.0  #: A fallback type only adds items, so it takes close matches alone.


class _ClassKey(NamedTuple):
    """The two items of a pair agree on all of these."""

    split: Split
    subset: str
    name: str


class _Match(NamedTuple):
    cost: float
    corrupted: SetCandidate
    proposal: SetProposal
    control: SetCandidate


class BoxSetAllocator:
    """Fills a partition's completeness cells. It shares the photo and class limits of the other tasks."""

    def __init__(self, partition: Partition, context: PlanContext, pool: Pool, plan: PartitionPlan) -> None:
        """`plan` may hold pairs already; their items must be counted in `pool` and `plan.caps`."""
        self._partition, self._context, self._pool, self._plan = partition, context, pool, plan
        self._seed = context.seed, partition.images.domain, partition.name, BOX_SET_TASK
        self._shares = compute_shares(
            error for error in context.errors.values() if BOX_SET_TASK in error.spec.tasks
        )
        self._sets: dict[_ClassKey, list[SetCandidate]] = defaultdict(list)
        self._controls: dict[tuple[_ClassKey, int], list[SetCandidate]] = defaultdict(list)  # by box count
        for candidate in pool.set_candidates:
            key = _ClassKey(candidate.image.split, candidate.subset, candidate.name)
            self._sets[key].append(candidate)
            self._controls[key, len(candidate.boxes)].append(candidate)
        #: The sets that may still take an error type. One that fails is dropped, as no control is added.
        self._queues: dict[ErrorType, dict[_ClassKey, list[SetCandidate]]] = defaultdict(
            lambda: {key: sets.copy() for key, sets in self._sets.items()}
        )
        self._imbalances: dict[ErrorType, Imbalance] = defaultdict(Imbalance)
        self._pair_counts: Counter[_ClassKey] = Counter()
        self._used = {
            _get_usage_key(item.photo_id, item.gt_class, item.split, item.error_type)
            for item in partition.parent_items
            if item.task == BOX_SET_TASK
        } | {
            _get_usage_key(item.image_file.digest, item.gt_class, item.split, item.error_type)
            for pair in plan.pairs
            for item in pair.items
            if item.task == BOX_SET_TASK
        }

    def fill_cells(self) -> None:
        """Add the requested pairs to the plan, as far as the task's share of the images allows."""
        partition = self._partition
        if not self._shares or not (pair_counts := partition.pair_counts.get(BOX_SET_TASK)):
            return
        existing_counts: dict[str, float] = defaultdict(float)
        for item in partition.parent_items:
            if item.task == BOX_SET_TASK and item.split in pair_counts:
                existing_counts[item.error_type] += partition.cell_share
        quotas = [
            Quota(shares, self._seed, existing_counts)
            for is_fallback in (False, True)
            if (
                shares := {
                    error: share for error, share in self._shares.items() if error.is_fallback == is_fallback
                }
            )
        ]
        for split in reversed(pair_counts):
            for error, count in (+quotas[0].preview_counts(pair_counts[split])).items():
                self._plan.planned_counts.update(
                    {CountKey(BOX_SET_TASK, split, name): count for name in (error.name, NO_ERROR)}
                )
            fair_share = self._pool.count_capacity(split) / len(partition.pair_counts)
            self._fill_cell(split, min(pair_counts[split], round(fair_share / 2)), quotas)

    def add_pair(self, split: Split, error_type: str, pair_key: str) -> Pair | None:
        """Add a pair to the plan, of `error_type` if possible, and return it. `pair_key` seeds it."""
        rng = create_rng(self._seed, pair_key)
        for error in sorted(
            self._shares, key=lambda error: (error.name != error_type, error.is_fallback, rng.random())
        ):
            if pair := self._add_pair(error, split, rng):
                return pair
        return None

    def remove_pair(self, pair: Pair) -> None:
        """Remove `pair` from the plan, and release its photos and class. Its sets are not used again."""
        self._plan.pairs[:] = [other for other in self._plan.pairs if other is not pair]
        for item in pair.items:
            self._pool.capacity[self._pool.image_indices[item.image_file.digest]] += 1
            self._plan.caps.counts[self._pool.name_indices[item.gt_class]] -= 1

    def _fill_cell(self, split: Split, pair_count: int, quotas: Sequence[Quota]) -> None:
        """Add up to `pair_count` pairs. A quota's types take turns, so that all get some of scarce sets."""
        exhausted, rng = set[str](), create_rng(self._seed, split)
        for quota in quotas:
            while pair_count and (errors := [error for error in quota.shares if error.name not in exhausted]):
                error = quota.allocate_slot(errors).error
                if self._add_pair(error, split, rng):
                    pair_count -= 1
                else:
                    exhausted.add(error.name)
        if pair_count:
            exhausted.add(NO_ERROR)
        for name in [NO_ERROR, *(error.name for error in self._shares)]:
            self._plan.reasons[CountKey(BOX_SET_TASK, split, name)] = shortfalls.describe_set_shortage(
                split, has_sets=bool(self._sets), is_exhausted=name in exhausted
            )

    def _add_pair(self, error: ErrorType, split: Split, rng: Random) -> Pair | None:
        """Add a pair of `error`, of the class that has the fewest so far among those under their cap."""
        queues, caps, name_indices = self._queues[error], self._plan.caps, self._pool.name_indices
        is_capped = caps.get_headroom() < 2
        keys = [key for key, queue in queues.items() if queue and key.split == split]
        keys.sort(key=lambda key: (is_capped[name_indices[key.name]], self._pair_counts[key], rng.random()))
        for key in keys:
            if match := self._select_match(error, key):
                self._pair_counts[key] += 1
                control = match.control
                self._imbalances[error].add_pair(match.proposal.features - control.ground_truth.features)
                pair_id = compute_digest("pair", BOX_SET_TASK, control.image.image_file.digest, control.name)
                pair = Pair(
                    self._create_item(match.corrupted, match.proposal, error.name, pair_id),
                    self._create_item(control, control.ground_truth, NO_ERROR, pair_id),
                )
                self._plan.pairs.append(pair)
                return pair
        return None

    def _select_match(self, error: ErrorType, key: _ClassKey) -> _Match | None:
        """Return the best match among the next few sets that have as many boxes as the first usable one."""
        queue, failed, matches = self._queues[error][key], set(), list[_Match]()
        for candidate in queue:
            if len(matches) == _SETS_PER_PAIR:
                break
            if not matches or len(candidate.boxes) == len(matches[0].corrupted.boxes):
                if match := self._match_candidate(candidate, error, key):
                    matches.append(match)
                else:
                    failed.add(candidate)
        queue[:] = [candidate for candidate in queue if candidate not in failed]
        return min(matches, key=lambda match: match.cost, default=None)

    def _match_candidate(self, candidate: SetCandidate, error: ErrorType, key: _ClassKey) -> _Match | None:
        """Return the proposal of `candidate` and the control that are closest, or None if none is close."""
        if not self._is_available(candidate, error.name):
            return None
        by_count = defaultdict(list)
        for proposal in candidate.list_proposals(error):
            by_count[len(proposal.boxes)].append(proposal)
        matches = (
            self._find_nearest(candidate, error, proposals, controls)
            for count, proposals in by_count.items()
            if (controls := list(islice(self._filter_controls(candidate, key, count), _MAX_CONTROLS)))
        )
        return min(filter(None, matches), key=lambda match: match.cost, default=None)

    def _filter_controls(self, candidate: SetCandidate, key: _ClassKey, count: int) -> Iterator[SetCandidate]:
        controls: Iterable[SetCandidate] = self._controls.get((key, count), ())
        return (other for other in controls if other is not candidate and self._is_available(other, NO_ERROR))

    def _find_nearest(
        self,
        candidate: SetCandidate,
        error: ErrorType,
        proposals: Sequence[SetProposal],
        controls: Sequence[SetCandidate],
    ) -> _Match | None:
        differences = np.array([proposal.features for proposal in proposals])[:, None] - np.array(
            [control.ground_truth.features for control in controls]
        )
        # Rounding keeps the choice independent of the platform's logarithm and summation order.
        costs = (differences**2).sum(axis=2).round(6)
        if error.spec.needs_pixels:
            is_too_far = costs > (_MAX_FALLBACK_DISTANCE if error.is_fallback else _MAX_DISTANCE) ** 2
            costs += self._imbalances[error].compute_penalties(differences)
            costs[is_too_far] = np.inf
        row, column = divmod(int(costs.argmin()), len(controls))
        cost = float(costs[row, column])
        return _Match(cost, candidate, proposals[row], controls[column]) if cost < np.inf else None

    def _is_available(self, candidate: SetCandidate, error_type: str) -> bool:
        image = candidate.image
        photo_id = image.image_file.digest
        return (
            _get_usage_key(photo_id, candidate.name, image.split, error_type) not in self._used
            and self._pool.capacity[self._pool.image_indices[photo_id]] > 0
            and photo_id not in self._pool.photos_with_exclusions
        )

    def _create_item(
        self, candidate: SetCandidate, proposal: SetProposal, error_type: str, pair_id: str
    ) -> Item:
        """Return the item that shows `proposal`, counted against every limit."""
        image, caps, domain = candidate.image, self._plan.caps, self._partition.images.domain
        photo_id, name_index = image.image_file.digest, self._pool.name_indices[candidate.name]
        if caps.get_headroom()[name_index] <= 0:
            caps.raise_limit(name_index, f"no class under the cap could fill a {BOX_SET_TASK} slot")
        caps.counts[name_index] += 1
        self._pool.capacity[self._pool.image_indices[photo_id]] -= 1
        self._used.add(_get_usage_key(photo_id, candidate.name, image.split, error_type))
        return Item(
            **get_image_fields(image),
            pair_id=pair_id,
            task=BOX_SET_TASK,
            domain=domain,
            subset=candidate.subset,
            source_id=candidate.source_id,
            gt_class=candidate.name,
            proposed_class=candidate.name,
            description=self._context.classes.get_description(domain, candidate.name),
            gt_box=(0, 0, *image.image_file.size),
            box=(0, 0, *image.image_file.size),
            gt_boxes=candidate.boxes,
            boxes=proposal.boxes,
            error_type=error_type,
        )


def _get_usage_key(photo_id: str, name: str, split: Split, error_type: str) -> tuple[str, str, str]:
    """Return a key that permits one item per box set; in `train`, one for each error type."""
    return photo_id, name, error_type if split == "train" else ""
