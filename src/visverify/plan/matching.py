"""Search for the cheapest combination of an object, a proposal for it and a control.

The search is greedy. It draws a batch of objects at random, ranks them by the cost of their best control
under `objective`, corrupts the first few, and yields the cheapest result first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from functools import cache, reduce
from random import Random
from typing import NamedTuple

import numpy as np

from visverify.errors import ErrorType
from visverify.errors.base import get_bounding_box
from visverify.geometry import boxes
from visverify.plan.class_caps import ClassCaps
from visverify.plan.features import FloatArray, compute_class_variances, compute_features, quantize_features
from visverify.plan.keyed_random import draw_uniform
from visverify.plan.labels import LabelSampler
from visverify.plan.objective import MAX_NAME_IMBALANCE, Controls
from visverify.plan.pool import BoolArray, IndexArray, Pool
from visverify.plan.proposals import ProposedShape, generate_proposals
from visverify.tasks import TASK_SPECS, Task


class Relaxation(NamedTuple):
    """The constraints that a search may drop."""

    other_distractors: bool = False  #: a distractor may come from another subset
    other_name: bool = False  #: the control of a geometry error need not be of the proposed class
    cross_subset: bool = False  #: the proposed class comes from another subset
    raise_cap: bool = False  #: a class may exceed its limit


class _Effort(NamedTuple):
    """How much geometry to generate for one slot. More gives closer matches, and takes longer."""

    min_objects: int
    max_objects: int  #: while the best pair's feature distance is over either limit below
    good_distance: float
    #: A fraction of the variance of the control's class: a small difference shows if a class varies little.
    good_relative_distance: float
    proposals_per_object: int


#: By geometry, and by whether the proposal stays on its object; if not, the object predicts little of it.
_EFFORTS = {
    ("box", True): _Effort(1, 10, 1.0, 0.1, 30),
    ("box", False): _Effort(2, 14, 1.0, 0.1, 30),
    ("mask", True): _Effort(2, 3, 6.0, 1.0, 1),
    ("mask", False): _Effort(2, 5, 7.0, 1.0, 1),
}
_BATCH_SIZE = 24  #: Larger batches give closer matches, and favour common classes and shapes.
_MIN_BATCH_SIZE = 8
#: By geometry. With more controls than this, a search tries proportionally fewer objects, and so compares as
#: many pairs. Higher counts give closer matches in large builds, and take longer.
_FULL_EFFORT_CONTROL_COUNTS = {None: 640, "box": 640, "mask": 320}
#: An object that gives no proposal at this many target IoUs is not tried for the type again.
_MAX_FAILURES = 2
#: How strongly a geometry error offsets the summed feature difference of the task's earlier ones.
_DRIFT_CORRECTION = 0.4
_VERIFIED_WEIGHT = 8  #: how much more often a verified object is drawn
_IMAGE_REUSE_WEIGHT = 27  #: how much less often an object is drawn as its image's capacity is used up


class Search(NamedTuple):
    """The errors and constraints under which one slot is matched."""

    label_error: ErrorType | None
    geometry_error: ErrorType | None
    band_fraction: float
    relaxation: Relaxation
    controls: Controls


class Match(NamedTuple):
    """A proposal for the candidate at `target`, and its control."""

    cost: float
    distance: float  #: the feature distance, which is part of `cost`
    target: int
    control: int
    names: Set[str]  #: that the incorrect item may propose
    proposal: ProposedShape
    difference: FloatArray  #: of the two feature vectors


class Matcher:
    """Finds the matches of one task in one partition, and balances them against those already used."""

    def __init__(self, pool: Pool, task: Task, labels: LabelSampler, caps: ClassCaps, seed: int) -> None:
        self._pool, self._task, self._labels, self._caps, self._seed = pool, task, labels, caps, seed
        self._features = pool.features[task]
        is_eligible = pool.is_eligible[task]
        self._class_variances = compute_class_variances(
            self._features[is_eligible], pool.name_index[is_eligible], len(pool.names)
        )
        self._drift = np.zeros(self._features.shape[1])
        self._name_imbalance: Counter[str] = Counter()
        self._failure_counts: dict[object, IndexArray] = defaultdict(
            lambda: np.zeros(len(pool.candidates), np.intp)
        )
        self.get_swappable = cache(self._find_swappable)

    def update_name_imbalance(self, incorrect_name: str, correct_name: str, count: int = 1) -> None:
        """Update each name's incorrect minus correct uses for one pair; `count=-1` removes the pair."""
        if incorrect_name in self._pool.name_indices:  # A name of another domain is incorrect by design.
            self._name_imbalance[incorrect_name] += count
            self._name_imbalance[correct_name] -= count

    def add_drift(self, match: Match) -> None:
        """Add the feature difference of `match` to the sum (drift) that later geometry errors offset."""
        self._drift += match.difference

    def has_failures(self, error: ErrorType, is_target: BoolArray) -> bool:
        """Return whether the geometry error `error` gave no proposal for any object in `is_target`."""
        return bool(self._failure_counts[error][is_target].any())

    def _find_swappable(self, error: ErrorType, cross_subset: bool) -> BoolArray:
        """Return which candidates have a name that the class swap `error` accepts."""
        is_swappable = self._pool.is_eligible[self._task].copy()
        for index in np.flatnonzero(is_swappable).tolist():
            names = self._labels.list_class_swaps(
                error, self._pool.candidates[index], cross_subset=cross_subset
            )
            is_swappable[index] = bool(names)
        return is_swappable

    def allows_unmatched_name(self, name: str) -> bool:
        """Return whether `name` may be proposed incorrectly with a control of another class."""
        return self._name_imbalance[name] < MAX_NAME_IMBALANCE

    def _draw_batches(
        self, is_target: BoolArray, batch_size: int, rng: Random, control: int | None
    ) -> Iterator[IndexArray]:
        """Yield the objects in `is_target`, in a random order that favours rare classes and new images."""
        pool, indices = self._pool, np.flatnonzero(is_target)
        names, load = pool.name_index.take(indices), self._caps.get_load()
        class_weights = np.sqrt(np.bincount(names, minlength=len(pool.names))) * (1 + 3 * load)
        reuse_weights = _IMAGE_REUSE_WEIGHT * (1 - pool.capacity / pool.items_per_photo) ** 2 + 1
        priorities = draw_uniform(pool.random_key.take(indices), rng.getrandbits(64))
        priorities *= class_weights.take(names) * reuse_weights.take(pool.image_index.take(indices))
        priorities /= np.where(pool.is_verified[self._task].take(indices), _VERIFIED_WEIGHT, 1)
        is_last = self._caps.get_headroom().take(names) <= 0
        if control is not None:  # The control is fixed, so all objects form one batch.
            yield indices
            return
        ordered = indices[np.argsort(priorities + is_last * priorities.max(initial=0), kind="stable")]
        for start in range(0, len(ordered), batch_size):
            yield ordered[start : start + batch_size]

    def find_matches(
        self, search: Search, is_target: BoolArray, rng: Random, control: int | None
    ) -> Iterator[Match]:
        """Yield feasible matches: the best of one batch first, then of the next."""
        label_error, geometry_error, _, relaxation, controls = search
        # Marks the objects for which this search has found no control before.
        unmatched = self._failure_counts[label_error, geometry_error, relaxation, control]
        is_target = is_target & (unmatched == 0) & (self._failure_counts[geometry_error] < _MAX_FAILURES)
        if label_error:
            is_target &= self.get_swappable(label_error, relaxation.cross_subset)
        matches: list[Match] = []
        batch_size = self._scale_effort(search, _BATCH_SIZE, _MIN_BATCH_SIZE)
        for targets in self._draw_batches(is_target, batch_size, rng, control):
            names = [self._list_names(search, target) for target in targets.tolist()]
            pair_costs = self._compute_pair_costs(search, targets, names)
            if geometry_error and not geometry_error.spec.same_object:
                lowest_costs = pair_costs.min(1).round()
            else:
                lowest_costs = (pair_costs + controls.compute_distances(self._features[targets])).min(1)
            unmatched[targets[np.isinf(lowest_costs)]] = 1
            for row in np.argsort(lowest_costs, kind="stable")[: np.isfinite(lowest_costs).sum()].tolist():
                if match := self._match_target(search, int(targets[row]), names[row], pair_costs[row]):
                    matches.append(match)
                    if self._has_enough_matches(matches, search):
                        yield from sorted(matches, key=lambda other: other.cost)
                        matches = []
        yield from sorted(matches, key=lambda other: other.cost)

    def _has_enough_matches(self, matches: list[Match], search: Search) -> bool:
        """Return whether the search may stop corrupting objects and choose among `matches`."""
        if search.geometry_error is None:
            return True
        effort = self._get_effort(search.geometry_error)
        best = min(matches, key=lambda match: match.cost)
        variance = self._class_variances[self._pool.name_index[best.control]]
        is_good = best.distance < min(effort.good_distance, effort.good_relative_distance * variance)
        max_objects = self._scale_effort(search, effort.max_objects, effort.min_objects)
        return len(matches) >= (effort.min_objects if is_good else max_objects)

    def _scale_effort(self, search: Search, maximum: int, minimum: int) -> int:
        """Return how many objects to try: `maximum`, or down to `minimum` if `search` has many controls."""
        full_effort_count = _FULL_EFFORT_CONTROL_COUNTS[TASK_SPECS[self._task].geometry]
        return max(minimum, min(maximum, maximum * full_effort_count // len(search.controls.indices)))

    def _get_effort(self, geometry_error: ErrorType) -> _Effort:
        return _EFFORTS[TASK_SPECS[self._task].geometry or "box", geometry_error.spec.same_object]

    def _list_names(self, search: Search, target: int) -> Set[str]:
        """Return the class names that may be proposed for the candidate at `target`."""
        candidate = self._pool.candidates[target]
        if search.label_error is None:
            return {candidate.name}
        cross_subset = search.relaxation.cross_subset
        names = self._labels.list_incorrect_names(search.label_error, candidate, cross_subset=cross_subset)
        return (
            {name for name in names if self._labels.is_cross_subset(name, candidate)}
            if cross_subset
            else names
        )

    def _compute_pair_costs(self, search: Search, targets: IndexArray, names: list[Set[str]]) -> FloatArray:
        if search.label_error:  # Otherwise, a name that has no control left would always be incorrect.
            needs_same_name = not (search.label_error.is_cross_domain or search.relaxation.cross_subset)
        else:
            needs_same_name = not search.relaxation.other_name
        allows_other_name = [
            not needs_same_name and any(map(self.allows_unmatched_name, target_names))
            for target_names in names
        ]
        if (
            search.label_error and search.label_error.is_cross_domain
        ):  # No control has the name, so match the true class.
            names = [
                target_names and {self._pool.candidates[target].name}
                for target, target_names in zip(targets.tolist(), names, strict=True)
            ]
        needs_sharp_edge = not search.label_error and bool(
            search.geometry_error and search.geometry_error.spec.same_object
        )
        shares_options = TASK_SPECS[self._task].has_options and not (
            search.label_error and search.label_error.is_cross_domain
        )
        return search.controls.compute_pair_costs(
            targets,
            names,
            allows_other_name,
            needs_sharp_edge=needs_sharp_edge,
            shares_options=shares_options,
        )

    def _match_target(
        self, search: Search, target: int, names: Set[str], pair_costs: FloatArray
    ) -> Match | None:
        """Return the cheapest combination of a proposal for `target` and a control, if there is one."""
        error, candidate = search.geometry_error, self._pool.candidates[target]
        if error is None:
            proposals, features = (
                [ProposedShape(candidate.get_ground_truth(self._task))],
                self._features[[target]],
            )
        else:
            max_count = self._get_effort(error).proposals_per_object
            proposals = generate_proposals(candidate, error, search.band_fraction, max_count, self._seed)
            if not proposals:  # Another target IoU may succeed, if the type aims at one.
                self._failure_counts[error][target] += 1 if error.spec.same_object else _MAX_FAILURES
                return None
            shapes = [proposal.shape for proposal in proposals]
            features = compute_features(self._task, shapes, [candidate.annotated_image])
            if search.label_error:
                names = names - candidate.list_names_within(
                    reduce(boxes.union, map(get_bounding_box, shapes))
                )
                pair_costs = self._compute_pair_costs(search, np.array([target]), [names])[0]
        correction = quantize_features(_DRIFT_CORRECTION * self._drift) if error else 0
        feasible = np.flatnonzero(pair_costs < np.inf)
        if not len(feasible):
            return None
        distances = search.controls.compute_distances(features + correction, feasible)
        costs = distances + pair_costs.take(feasible)
        row, column = divmod(int(costs.argmin()), costs.shape[1])
        control = int(search.controls.indices[feasible[column]])
        difference = features[row] - self._features[control]
        return Match(
            costs[row, column], distances[row, column], target, control, names, proposals[row], difference
        )

    def exchange_roles(
        self, match: Match, search: Search, is_target: BoolArray, is_control: BoolArray
    ) -> Match:
        """Return a class swap with its two objects exchanged, if valid, so that neither role has a bias."""
        name = self._pool.candidates[match.target].name
        is_available = is_target[match.control] and is_control[match.target]
        if not (is_available and name in self._list_names(search, match.control)):
            return match
        proposal = ProposedShape(self._pool.candidates[match.control].get_ground_truth(self._task))
        return match._replace(
            target=match.control,
            control=match.target,
            names={name},
            proposal=proposal,
            difference=-match.difference,
        )
