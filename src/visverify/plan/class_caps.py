"""The limit on the items of each ground-truth class, and the record of every raise."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from visverify.manifest import RaisedCap
from visverify.plan.features import FloatArray
from visverify.plan.partitions import Partition
from visverify.plan.pool import IndexArray
from visverify.tasks import CLASS_SHARE

_DOMAIN_TOO_SMALL = "the domain has too few items to hold every class to its share"
_INHERITED = "the extended dataset has these items"


class Grant(NamedTuple):
    """What one partition allowed one class."""

    limit: int
    cause: str = ""  #: why `limit` is more than the class's share; empty if it is not


class ClassCaps:
    """The item count and limit of each ground-truth class in a partition, indexed like `names`."""

    def __init__(self, names: Sequence[str], partition: Partition, item_count: int) -> None:
        """Set each limit to the class's share of `item_count` new items and the parent's."""
        self._names, self._parent_share = names, partition.parent_share
        self._parent_counts = Counter(item.gt_class for item in partition.parent_items)
        self._causes: dict[str, str] = {}
        self._initial_limits = self._compute_limits(item_count)
        if not partition.parent_items:
            self._initial_limits = np.maximum(1, self._initial_limits)
        self._scale = max(1, CLASS_SHARE * item_count)
        self.limits = self._initial_limits.copy()
        self.counts = np.zeros(len(names), np.intp)

    def get_headroom(self) -> IndexArray:
        """Return how many more items each class may have."""
        return self.limits - self.counts

    def get_load(self) -> FloatArray:
        """Return each class's use of its initial limit: 0 if unused, 1 at the limit, more after a raise."""
        return np.maximum(0, 1 + (self.counts - self._initial_limits) / self._scale)

    def raise_limit(self, name_index: int, cause: str) -> None:
        """Allow the class at `name_index` one more item."""
        self.limits[name_index] += 1
        self._causes.setdefault(self._names[name_index], cause)

    def is_too_loose(self, item_count: int) -> bool:
        """Return whether a class has too many items only because fewer than expected were built.

        `item_count` is the number that was built.
        """
        limits = self._compute_limits(item_count) + 1
        return bool(((self._initial_limits > limits) & (self.counts > limits)).any())

    def list_grants(self, item_count: int) -> dict[str, Grant]:
        """Return what each class was allowed, given that the partition ended with `item_count` items."""
        is_loose = self._initial_limits > self._compute_limits(item_count)
        return {
            name: Grant(limit, self._causes.get(name) or (_DOMAIN_TOO_SMALL if loose else ""))
            for name, limit, loose in zip(self._names, self.limits.tolist(), is_loose.tolist(), strict=True)
        }

    def _compute_limits(self, item_count: int) -> IndexArray:
        cap = CLASS_SHARE * (item_count + self._parent_share * self._parent_counts.total())
        limits = [cap - self._parent_share * self._parent_counts[name] for name in self._names]
        return np.array([max(0, math.floor(limit + 1e-9)) for limit in limits], np.intp)


def list_raised_caps(
    domain: str,
    new_counts: Counter[str],
    parent_counts: Counter[str],
    grants: Iterable[Mapping[str, Grant]],
    parent_caps: Iterable[RaisedCap],
) -> list[RaisedCap]:
    """Return the classes of `domain` that have over `CLASS_SHARE` of its items, and were granted more.

    The counts are by class. One that exceeds its share with no grant is not listed, and fails the audit.
    """
    counts, limits = new_counts + parent_counts, parent_counts.copy()
    causes = {cap.name: cap.cause or _INHERITED for cap in parent_caps if cap.domain == domain}
    for partition_grants in grants:
        for name, grant in partition_grants.items():
            limits[name] += grant.limit
            if grant.cause:
                causes.setdefault(name, grant.cause)
    cap = CLASS_SHARE * counts.total() + 1e-9
    for name, count in parent_counts.items():
        if count > cap:  # `exclude` can shrink the parent around a class that was at its limit.
            causes.setdefault(name, _INHERITED)
    return [
        RaisedCap(domain, name, count, count / counts.total(), limits[name], causes[name])
        for name, count in sorted(counts.items())
        if count > cap and name in causes
    ]
