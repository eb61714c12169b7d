"""Select the objects of one pair: an incorrect item, and the control that `objective` ranks best for it.

It relaxes constraints until `matching` finds a match, then chooses the proposed name and the target points.
It never revisits a pair.
"""

from enum import Enum, auto
from functools import reduce
from random import Random
from typing import NamedTuple

import numpy as np

from visverify.errors import ErrorType
from visverify.errors.base import FUZZY_IOU, Shape
from visverify.geometry.masks import Mask
from visverify.plan.class_caps import ClassCaps
from visverify.plan.features import compute_features
from visverify.plan.labels import LabelSampler
from visverify.plan.matching import Match, Matcher, Relaxation, Search
from visverify.plan.objective import Controls
from visverify.plan.pool import BoolArray, Pool
from visverify.plan.proposals import find_target_point
from visverify.plan.quotas import Slot
from visverify.records import Point
from visverify.tasks import CROSS_SUBSET_TAG, Split, Task

#: Each is tried only if no pair is feasible under those before it.
_RELAXATIONS = (
    Relaxation(),
    Relaxation(other_distractors=True),
    Relaxation(other_distractors=True, other_name=True),
    Relaxation(other_distractors=True, raise_cap=True),
    Relaxation(other_distractors=True, other_name=True, raise_cap=True),
    Relaxation(other_distractors=True, cross_subset=True),
    Relaxation(other_distractors=True, cross_subset=True, raise_cap=True),
)


class Shortage(Enum):
    """What a failed search lacked."""

    NAMES = auto()
    GEOMETRY = auto()
    CONTROLS = auto()


class Selection(NamedTuple):
    """The content of one item."""

    candidate_index: int  #: in the pool
    name: str
    shape: Shape
    iou: float = 1.0
    point: Point | None = None
    tags: tuple[str, ...] = ()


class SelectedPair(NamedTuple):
    incorrect: Selection
    correct: Selection
    may_raise_cap: bool


class Selector:
    """Selects the pairs of one task in one partition."""

    def __init__(
        self,
        pool: Pool,
        task: Task,
        labels: LabelSampler,
        caps: ClassCaps,
        has_own_distractors: BoolArray,
        seed: int,
    ) -> None:
        """`has_own_distractors` marks the candidates whose own subset has every distractor that they need."""
        self._pool, self._task, self._labels, self._caps = pool, task, labels, caps
        self._has_own_distractors = has_own_distractors
        self._matcher = Matcher(pool, task, labels, caps, seed)

    def select_pair(
        self, slot: Slot, split: Split, depth: float, rng: Random, control: int | None = None
    ) -> SelectedPair | None:
        """Return a pair for `slot`, or None if none is feasible under any relaxation.

        `depth` is that of both target points, as in `Item.depth`. `control` fixes the correct candidate.
        """
        pool, is_new_pair = self._pool, control is None
        geometry_error, band_fraction = slot.get_geometry_error()
        label_errors = slot.list_label_errors()
        rng.shuffle(label_errors)
        is_target = pool.find_available(self._task, split, slot.error.name)
        is_control = pool.find_available(self._task, split)
        has_headroom = self._caps.get_headroom().take(pool.name_index) > 0
        for relaxation in _RELAXATIONS:
            if relaxation.cross_subset and all(error.is_cross_domain for error in label_errors):
                continue
            if relaxation.other_name and label_errors:
                continue
            if not relaxation.other_distractors and self._has_own_distractors.all():
                continue
            is_permitted = (has_headroom | relaxation.raise_cap) & (
                self._has_own_distractors | relaxation.other_distractors
            )
            indices = np.flatnonzero(is_control & is_permitted) if control is None else np.array([control])
            if not len(indices):
                continue
            controls = Controls(
                pool,
                self._task,
                self._caps,
                indices,
                may_raise_cap=relaxation.raise_cap,
                is_new_pair=is_new_pair,
            )
            for label_error in label_errors or (None,):
                search = Search(label_error, geometry_error, band_fraction, relaxation, controls)
                for match in self._matcher.find_matches(search, is_target & is_permitted, rng, control):
                    if is_new_pair and not geometry_error and rng.random() < 0.5:
                        match = self._matcher.exchange_roles(match, search, is_target, is_control)
                    if pair := self._complete_pair(match, search, depth, rng):
                        if geometry_error:  # A class swap is unbiased, since its roles are random.
                            self._matcher.add_drift(match)
                        self.update_name_imbalance(pair.incorrect.name, pair.correct.name)
                        return pair
        return None

    def select_control(
        self, incorrect: Selection, split: Split, depth: float, rng: Random
    ) -> Selection | None:
        """Return a new correct item for the existing item `incorrect`. It may need a class's limit raised."""
        pool = self._pool
        available = np.flatnonzero(pool.find_available(self._task, split))
        controls = Controls(pool, self._task, self._caps, available, may_raise_cap=True, is_new_pair=False)
        candidate = pool.candidates[incorrect.candidate_index]
        name = incorrect.name if incorrect.name in pool.name_indices else candidate.name
        costs = controls.compute_pair_costs(
            np.array([incorrect.candidate_index]),
            [{name}],
            [self._matcher.allows_unmatched_name(incorrect.name)],
        )[0]
        costs += controls.compute_distances(
            compute_features(self._task, [incorrect.shape], [candidate.annotated_image])
        )[0]
        needs_raise = self._caps.get_headroom()[pool.name_index[available]] <= 0
        for position in np.lexsort((costs, needs_raise)).tolist():
            if np.isfinite(costs[position]) and (
                correct := self._select_correct(int(available[position]), depth, rng)
            ):
                self.update_name_imbalance(incorrect.name, correct.name)
                return correct
        return None

    def update_name_imbalance(self, incorrect_name: str, correct_name: str, count: int = 1) -> None:
        """Update each name's incorrect minus correct uses for one pair; `count=-1` removes the pair."""
        self._matcher.update_name_imbalance(incorrect_name, correct_name, count)

    def estimate_eligible_share(self, error: ErrorType, split: Split) -> float:
        """Return roughly the fraction of available objects that can take `error`, without corrupting any."""
        is_available = self._pool.find_available(self._task, split)
        if error.reshape:
            is_mild = bool(error.spec.band and error.spec.band[0] >= FUZZY_IOU)
            is_supported = ~(self._pool.is_fuzzy & is_mild) & error.spec.same_object
        else:
            is_supported = reduce(
                np.logical_or,
                (self._matcher.get_swappable(part, False) for part in error.label_parts or [error]),
            )
        return round(float((is_supported & is_available).sum() / max(1, is_available.sum())), 1)

    def has_same_subset_swaps(self, error: ErrorType, split: Split) -> bool:
        """Return whether the class swap `error` has a name from the subset of any available object."""
        return bool(
            (self._matcher.get_swappable(error, False) & self._pool.find_available(self._task, split)).any()
        )

    def diagnose_shortage(self, slot: Slot, split: Split) -> Shortage:
        """Return what was lacking after `select_pair` found nothing for `slot`."""
        is_target = self._pool.find_available(self._task, split, slot.error.name)
        candidates = [self._pool.candidates[index] for index in np.flatnonzero(is_target)]
        label_errors, (geometry_error, _) = slot.list_label_errors(), slot.get_geometry_error()
        if label_errors and not any(
            self._labels.list_incorrect_names(error, candidate, cross_subset=True)
            for error in label_errors
            for candidate in candidates
        ):
            return Shortage.NAMES
        if geometry_error and self._matcher.has_failures(geometry_error, is_target):
            return Shortage.GEOMETRY
        return Shortage.CONTROLS

    def _complete_pair(self, match: Match, search: Search, depth: float, rng: Random) -> SelectedPair | None:
        """Choose the proposed name and both target points. Return None if a mask has no such point."""
        candidate, (shape, iou) = self._pool.candidates[match.target], match.proposal
        names = match.names & {self._pool.candidates[match.control].name} or set(
            filter(self._matcher.allows_unmatched_name, match.names)
        )
        name, point = self._labels.draw_name(names, rng.getrandbits(64)), None
        if isinstance(shape, Mask):
            is_other_instance = bool(search.geometry_error and search.geometry_error.is_other_instance)
            point = find_target_point(
                candidate.target.mask, shape, depth, rng, is_other_instance=is_other_instance
            )
            if point is None:
                return None
        if (correct := self._select_correct(match.control, depth, rng)) is None:
            return None
        tags = [CROSS_SUBSET_TAG] if self._labels.is_cross_subset(name, candidate) else []
        if search.label_error and search.geometry_error:
            tags += [search.label_error.name, search.geometry_error.name]
        incorrect = Selection(match.target, name, shape, iou, point, tuple(tags))
        return SelectedPair(incorrect, correct, search.relaxation.raise_cap)

    def _select_correct(self, index: int, depth: float, rng: Random) -> Selection | None:
        candidate = self._pool.candidates[index]
        shape = candidate.get_ground_truth(self._task)
        if not isinstance(shape, Mask):
            return Selection(index, candidate.name, shape)
        point = find_target_point(shape, shape, depth, rng)
        return point and Selection(index, candidate.name, shape, point=point)
