"""The matching objective, and the constraints on a pair. `docs/validity.md` states both in words.

The cost of matching an incorrect item with a control is the squared distance between their feature vectors,
plus each `_..._COST` below that applies. A pair that breaks a constraint is infeasible at any cost.
"""

from collections.abc import Sequence, Set

import numpy as np

from visverify.plan.class_caps import ClassCaps
from visverify.plan.features import FloatArray
from visverify.plan.pool import BoolArray, IndexArray, Pool
from visverify.tasks import Task

# A squared feature distance of 1 is a difference that a learner can just use.
_OTHER_NAME_COST = 30.0  #: the control's class is not the one that the incorrect item proposes
_OTHER_SUBSET_COST = 12.0
_OTHER_FORMAT_COST = 12.0  #: in addition, if the images also differ in source or size
_UNSHARED_OPTION_COST = 20.0  #: the incorrect item's true class cannot be a distractor of the control
_UNVERIFIED_COST = 10.0  #: no second annotator confirms the two objects
_FUZZY_COST = 15.0  #: the only error is in the geometry of an object with no sharp edge
_CAP_RAISE_COST = 60.0  #: for each item whose class is at its limit, where that is permitted at all
#: For each item that one of the two images has more than the other. Some classes' images are used more.
_ITEM_COUNT_COST = 1.5
_CLASS_LOAD_COST = 1.0  #: times the square of the control's class load, so that classes fill evenly
_IMAGE_REUSE_COST = 0.9  #: times the used fraction of the control's image capacity

#: How many more times a name may be proposed incorrectly than correctly in a task. Without this constraint,
#: the name of a class that is at its limit, and so gives no controls, would always be incorrect.
MAX_NAME_IMBALANCE = 1


class Controls:
    """The objects that one slot's correct item may come from."""

    def __init__(
        self,
        pool: Pool,
        task: Task,
        caps: ClassCaps,
        indices: IndexArray,
        *,
        may_raise_cap: bool,
        is_new_pair: bool,
    ) -> None:
        """`indices` are the candidates. Unless `is_new_pair`, one item exists and is already counted."""
        self.indices, self._pool, self._task = indices, pool, task
        self._may_raise_cap, self._is_new_pair = may_raise_cap, is_new_pair
        self._headroom = caps.get_headroom()
        self._name, self._image = pool.name_index.take(indices), pool.image_index.take(indices)
        self._capacity = pool.capacity.take(self._image)
        self._subset, self._format = pool.subset_index.take(indices), pool.format_index.take(indices)
        self._is_verified = pool.is_verified[task].take(indices)
        self._features = pool.features[task].take(indices, 0)
        class_costs = _CLASS_LOAD_COST * caps.get_load() ** 2 + _CAP_RAISE_COST * (self._headroom <= 0)
        self._norms = np.einsum("ij,ij->i", self._features, self._features)
        self._own_costs = (
            class_costs.take(self._name)
            + _IMAGE_REUSE_COST * (1 - self._capacity / pool.items_per_photo)
            + _UNVERIFIED_COST * ~self._is_verified
        )

    def compute_distances(
        self, features: FloatArray, columns: IndexArray | slice = slice(None)
    ) -> FloatArray:
        """Return the squared distance from each row of `features` to each control at `columns`."""
        distances = (-2 * features) @ self._features[columns].T
        distances += self._norms[columns]
        distances += np.einsum("ij,ij->i", features, features)[:, None]
        return distances

    def compute_pair_costs(
        self,
        targets: IndexArray,
        matching_names: Sequence[Set[str]],
        allows_other_name: Sequence[bool],
        *,
        needs_sharp_edge: bool = False,
        shares_options: bool = False,
    ) -> FloatArray:
        """Return all costs but the distance, as `targets` x controls. An infeasible pair has infinity.

        `targets` are the objects of the incorrect items. For each, `matching_names` holds the control classes
        that match its proposed name, and `allows_other_name` says if any other class is permitted.
        """
        pool, rows = self._pool, np.arange(len(targets))
        own_name, own_image = pool.name_index.take(targets), pool.image_index.take(targets)
        name_costs = np.empty((len(targets), len(pool.names)))
        name_costs[:] = np.where(allows_other_name, _OTHER_NAME_COST, np.inf)[:, None]
        for row, names in enumerate(matching_names):
            name_costs[row, [pool.name_indices[name] for name in pool.name_indices.keys() & names]] = 0
        headroom = self._headroom.take(own_name)
        if self._is_new_pair:  # Two items of one class need headroom for both.
            name_costs[rows, own_name] += np.where(
                headroom == 1, _CAP_RAISE_COST if self._may_raise_cap else np.inf, 0
            )
        name_costs += (
            _CAP_RAISE_COST * (headroom <= 0) + _FUZZY_COST * needs_sharp_edge * pool.is_fuzzy.take(targets)
        )[:, None]
        costs = name_costs.take(self._name, 1)
        capacities, capacity_rows = np.unique(pool.capacity.take(own_image), return_inverse=True)
        count_costs = _ITEM_COUNT_COST * np.abs(capacities[:, None] - self._capacity)
        costs += (self._own_costs + count_costs).take(capacity_rows, 0)
        is_other_subset = pool.subset_index.take(targets)[:, None] != self._subset
        if is_other_subset.any():
            is_other_format = pool.format_index.take(targets)[:, None] != self._format
            costs += is_other_subset * (_OTHER_SUBSET_COST + _OTHER_FORMAT_COST * is_other_format)
        if shares_options:
            costs += _UNSHARED_OPTION_COST * pool.is_plausible.take(own_name, 0).take(self.indices, 1)
        costs[self._find_infeasible(targets, own_image)] = np.inf
        return costs

    def _find_infeasible(self, targets: IndexArray, images: IndexArray) -> BoolArray:
        """Return the pairs that reuse an object, overfill an image, or differ in `gt_verified`."""
        is_infeasible = self._pool.is_verified[self._task].take(targets)[:, None] != self._is_verified
        is_infeasible |= targets[:, None] == self.indices
        if self._is_new_pair:
            full_images = np.where(self._pool.capacity.take(images) < 2, images, -1)
            is_infeasible |= full_images[:, None] == self._image
        return is_infeasible
