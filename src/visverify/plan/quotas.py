"""How many incorrect items of each error type a cell gets, and the target IoU of each."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from visverify.errors import ErrorType
from visverify.hashing import create_rng

_GROUP_SHARES = {"class": 0.30, "geometry": 0.55, "both": 0.15, "box_set": 1.0}
_GOLDEN_RATIO = 0.6180339887498949  #: Its multiples modulo 1 are evenly spread however many are taken.


class Slot(NamedTuple):
    """A request for one incorrect item."""

    error: ErrorType
    band_fraction: float  #: the target IoU's position in the band, from 0 to 1

    def list_label_errors(self) -> list[ErrorType]:
        """Return the alternatives for corrupting the class; none if it stays correct."""
        return [self.error] if self.error.select_names else list(self.error.label_parts)

    def get_geometry_error(self) -> tuple[ErrorType | None, float]:
        """Return the type that corrupts the geometry, if any, and the target IoU's position in its band."""
        parts = self.error.geometry_parts
        if not parts:
            return self.error if self.error.reshape else None, self.band_fraction
        widths = [high - low for low, high in (part.spec.band or (0, 0) for part in parts)]
        offset, index = self.band_fraction * sum(widths), 0
        while offset >= widths[index] and index < len(parts) - 1:
            offset, index = offset - widths[index], index + 1
        return parts[index], offset / widths[index]


def compute_shares(errors: Iterable[ErrorType], *, equal: bool = False) -> dict[ErrorType, float]:
    """Return the relative share of each of one task's `errors` whose weight is not 0.

    By default a type has an equal part of its group's share, or with `equal` of the whole cell.
    """
    errors = list(errors)
    sizes = Counter(error.spec.group for error in errors)
    return {
        error: error.spec.weight * (1 if equal else _GROUP_SHARES[error.spec.group] / sizes[error.spec.group])
        for error in errors
        if error.spec.weight
    }


class Quota:
    """Allocates slots by the Sainte-Lague method, so that the mix is even wherever allocation stops."""

    def __init__(
        self,
        shares: Mapping[ErrorType, float],
        seed: object,
        existing_counts: Mapping[str, float] | None = None,
    ) -> None:
        """`existing_counts` holds the items that a parent dataset has already, by error type."""
        self._fractions = {error: create_rng(seed, error.name).random() for error in shares}
        # The order breaks ties, which must not favour the same types in every cell.
        self.shares = {error: shares[error] for error in sorted(shares, key=self._fractions.__getitem__)}
        self._counts = {error: (existing_counts or {}).get(error.name, 0) for error in self.shares}

    def allocate_slot(self, errors: Collection[ErrorType] | None = None) -> Slot:
        """Return a slot of the type, among `errors` or all, that is furthest below its share."""
        error = min(errors or self.shares, key=lambda other: (self._counts[other] + 0.5) / self.shares[other])
        self._counts[error] += 1
        return self.create_slot(error)

    def create_slot(self, error: ErrorType) -> Slot:
        """Return a slot of `error` whose target IoU lies in the widest gap between the earlier ones."""
        self._fractions[error] = (self._fractions[error] + _GOLDEN_RATIO) % 1
        return Slot(error, self._fractions[error])

    def reallocate_slot(self, error: ErrorType, exhausted: Collection[ErrorType]) -> Slot | None:
        """Return a slot to replace one of `error`, of the same group if any of that is not `exhausted`."""
        remaining = [other for other in self.shares if other not in exhausted]
        same_group = [other for other in remaining if other.spec.group == error.spec.group]
        return self.allocate_slot(same_group or remaining) if remaining else None

    def preview_counts(self, slot_count: int) -> Counter[ErrorType]:
        """Return how `slot_count` more slots would be allocated. The time does not grow with `slot_count`."""

        def count_below(threshold: float) -> Counter[ErrorType]:
            """Return the further slots of each type whose Sainte-Lague priority is below `threshold`."""
            return Counter(
                {
                    error: max(0, math.ceil(threshold * share - 0.5 - self._counts[error]))
                    for error, share in self.shares.items()
                }
            )

        low, high = 0.0, (slot_count + sum(self._counts.values()) + 2) / max(self.shares.values())
        for _ in range(64):
            middle = (low + high) / 2
            low, high = (middle, high) if count_below(middle).total() <= slot_count else (low, middle)
        counts = count_below(low)
        while counts.total() < slot_count:  # Tied types cross a threshold together.
            counts[min(self.shares, key=lambda e: (self._counts[e] + counts[e] + 0.5) / self.shares[e])] += 1
        return counts
