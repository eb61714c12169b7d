"""The targets of one partition, and how much of each image and object is used."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from visverify.classes import Classes
from visverify.errors.base import Neighbour, Shape, Target
from visverify.geometry import boxes
from visverify.geometry.masks import Mask
from visverify.hashing import compute_digest
from visverify.plan.agreement import is_disputed, is_verified
from visverify.plan.completeness.candidates import list_set_candidates
from visverify.plan.eligibility import RESERVE, SAME_REGION_IOU
from visverify.plan.features import FloatArray, compute_features
from visverify.plan.parent import ParentItem
from visverify.plan.partitions import Partition
from visverify.records import AnnotatedImage, Box, LabelledObject
from visverify.tasks import NO_ERROR, SPLITS, TASK_SPECS, Split, Task

IndexArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]

#: Measuring a mask takes as long as corrupting it, so only this many are measured per item, plus a reserve.
_MASKS_PER_ITEM, _RESERVE_MASKS = 1.4, 300
_MIN_MASK_THICKNESS = 2  #: area over perimeter; a thinner mask has no interior for a target point
_EVEN_SHARE = 0.7  #: of box sides; half are even by chance
_MIN_MASK_BOX_IOU = 0.6  #: Below this, the mask is not of the object that the box shows.


class Candidate:
    """An object that can be a target."""

    def __init__(
        self, annotated_image: AnnotatedImage, annotation: LabelledObject, classes: Classes, min_area: int
    ) -> None:
        self.annotated_image, self.annotation, self._classes, self._min_area = (
            annotated_image,
            annotation,
            classes,
            min_area,
        )
        self.row = classes.rows[annotation.subset, annotation.label]
        self.name = self.row.name
        self.has_even_sides = False  #: whether most boxes of its subset have even widths and heights
        self.key = annotated_image.image_file.digest, annotation.source_id

    @cached_property
    def target(self) -> Target:
        """What an error type is given to corrupt."""
        annotation, size, related = (
            self.annotation,
            self.annotated_image.image_file.size,
            self._classes.related(self.name),
        )
        neighbours = []
        for other in self.annotated_image.objects:
            if other is not annotation:
                name = self._get_name(other)
                same_class = other.label == annotation.label and other.subset == annotation.subset
                is_clear = other.unfit in ("", RESERVE) and not (
                    self._classes.fits_anything(name) or is_disputed(other, "segmentation")
                )
                neighbours.append(
                    Neighbour(other.box, size, other.mask, same_class, name in related or not name, is_clear)
                )
        complete = bool(annotation.complete) and not self.row.partial
        return Target(
            annotation.box, size, annotation.mask, neighbours, complete, self.row.fuzzy, self._min_area
        )

    def get_ground_truth(self, task: Task) -> Shape:
        return self.target.mask if TASK_SPECS[task].geometry == "mask" else self.annotation.box

    @cached_property
    def plausible_names(self) -> set[str]:
        """The class names that could be true of this object, or of one that could be mistaken for it."""
        box = self.annotation.box
        return self._list_related(
            other for other in self.annotated_image.objects if is_prominent(other.box, box)
        )

    def list_names_within(self, region: Box) -> set[str]:
        """Return the class names that could be true of this object, or of any that overlaps `region`."""
        return self._list_related(
            other
            for other in self.annotated_image.objects
            if boxes.compute_intersection_area(other.box, region)
        )

    def _get_name(self, annotation: LabelledObject) -> str:
        row = self._classes.rows.get((annotation.subset, annotation.label))
        return row.name if row else ""

    def _list_related(self, annotations: Iterable[LabelledObject]) -> set[str]:
        return set().union(*map(self._classes.related, {self.name, *map(self._get_name, annotations)}))


class Pool:
    """The candidates of one partition, their features, and the items that each can still give.

    Arrays are indexed by candidate, unless their comment says otherwise.
    """

    def __init__(
        self, partition: Partition, classes: Classes, parent_items: Mapping[str, list[ParentItem]], seed: int
    ) -> None:
        """`parent_items` holds the items that a parent dataset has on each image, by `photo_id`."""
        self._partition, self._parent_items = partition, parent_items
        self.items_per_photo = partition.items_per_photo
        min_area = partition.images.min_object_px**2
        self.candidates = [
            Candidate(annotated_image, annotation, classes, min_area)
            for annotated_image in partition.annotated_images
            for annotation in annotated_image.objects
            if not annotation.unfit
        ]
        self.set_candidates = list_set_candidates(partition.annotated_images, partition.images, classes, seed)
        candidates, tasks = self.candidates, partition.object_tasks
        self.indices = {candidate.key: index for index, candidate in enumerate(candidates)}
        self.names = sorted(
            {candidate.name for candidate in candidates} | {other.name for other in self.set_candidates}
        )
        self.name_indices = {name: index for index, name in enumerate(self.names)}
        self.name_index = np.array([self.name_indices[candidate.name] for candidate in candidates], np.intp)
        #: By `photo_id`, the image's index in `capacity`.
        self.image_indices = {
            image.image_file.digest: index for index, image in enumerate(partition.annotated_images)
        }
        self.image_index = np.array(
            [self.image_indices[candidate.key[0]] for candidate in candidates], np.intp
        )
        self.subset_index = _encode_values(candidate.annotation.subset for candidate in candidates)
        #: Equal for candidates whose images have the same source and size.
        self.format_index = _encode_values(
            (candidate.annotation.source, candidate.annotated_image.image_file.size)
            for candidate in candidates
        )
        even_shares = [
            (2 - candidate.annotation.box[2] % 2 - candidate.annotation.box[3] % 2) / 2
            for candidate in candidates
        ]
        is_even_subset = np.bincount(self.subset_index, even_shares) > _EVEN_SHARE * np.bincount(
            self.subset_index
        )
        for candidate, is_even in zip(candidates, is_even_subset[self.subset_index].tolist(), strict=True):
            candidate.has_even_sides = is_even
        self.is_fuzzy = np.array([candidate.row.fuzzy for candidate in candidates], bool)
        #: Random, but independent of the pool's other members.
        self.random_key = np.array(
            [int(compute_digest(seed, candidate.key), 16) for candidate in candidates], np.uint64
        )
        self._is_in_split = {
            split: np.array([candidate.annotated_image.split == split for candidate in candidates], bool)
            for split in SPLITS
        }
        self.is_eligible = {task: self._find_eligible(task) for task in tasks}
        self.is_verified = {
            task: np.array([is_verified(candidate.annotation, task) for candidate in candidates], bool)
            for task in tasks
        }
        self.features = {task: self._compute_features(task) for task in tasks}
        #: By task and subset, the number of eligible objects of each class.
        self.class_counts = {task: self._count_classes(task) for task in tasks}
        self.reset_usage()

    @cached_property
    def is_plausible(self) -> BoolArray:
        """Names x candidates: whether the name is among the candidate's `plausible_names`."""
        is_plausible = np.zeros((len(self.names), len(self.candidates)), bool)
        names = set(self.names)
        for index, candidate in enumerate(self.candidates):
            is_plausible[[self.name_indices[name] for name in names & candidate.plausible_names], index] = (
                True
            )
        return is_plausible

    def reset_usage(self) -> None:
        """Mark every image and object as unused, except for the items of the parent."""
        self._is_unused: dict[tuple[Task, str], BoolArray] = {}
        self._is_allowed = np.ones(len(self.candidates), bool)
        self.photos_with_exclusions: set[str] = set()  #: `photo_id`s; they give no completeness item
        #: By image, the number of items that it can still give.
        self.capacity = np.full(len(self._partition.annotated_images), self._partition.items_per_photo)
        for index, candidate in enumerate(self.candidates if self._parent_items else ()):
            items = self._parent_items.get(candidate.annotated_image.image_file.digest, [])
            self.capacity[self.image_index[index]] = max(0, self._partition.items_per_photo - len(items))
            for item in items:
                if item.task in self.is_eligible and _may_be_same_object(item, candidate):
                    self._get_unused(item.task, item.split, item.error_type)[index] = False

    def find_available(self, task: Task, split: Split, error_type: str = NO_ERROR) -> BoolArray:
        """Return which candidates can become an item of `error_type` in this cell."""
        has_capacity = self.capacity.take(self.image_index) > 0
        return (
            self._get_unused(task, split, error_type)
            & self._is_in_split[split]
            & self._is_allowed
            & has_capacity
        )

    def count_supply(self, tasks: Sequence[Task], split: Split) -> int:
        """Return an upper bound on the items that `tasks` can still get together."""
        counts = sum(
            np.bincount(self.image_index[self.find_available(task, split)], minlength=len(self.capacity))
            for task in tasks
        )
        return int(np.minimum(counts * (2 if split == "train" else 1), self.capacity).sum())

    def count_capacity(self, split: Split) -> int:
        """Return how many more items the images of `split` may give."""
        is_in_split = [image.split == split for image in self._partition.annotated_images]
        return int(self.capacity[np.array(is_in_split, bool)].sum())

    def mark_used(self, index: int, task: Task, error_type: str) -> None:
        self._get_unused(task, self.candidates[index].annotated_image.split, error_type)[index] = False
        self.capacity[self.image_index[index]] -= 1

    def release_capacity(self, index: int) -> None:
        """Add 1 to the `capacity` of the image of the candidate at `index`."""
        self.capacity[self.image_index[index]] += 1

    def refresh_annotated_image(self, annotated_image: AnnotatedImage) -> None:
        """Make the candidates of `annotated_image` that `exclude` has marked `unfit` unavailable."""
        self.photos_with_exclusions.add(annotated_image.image_file.digest)
        for annotation in annotated_image.objects:
            if (
                index := self.indices.get((annotated_image.image_file.digest, annotation.source_id))
            ) is not None:
                self._is_allowed[index] = not annotation.unfit
                vars(self.candidates[index]).pop("target", None)

    def _get_unused(self, task: Task, split: Split, error_type: str) -> BoolArray:
        """Return the mutable flags of the candidates with no item of `task`; in `train`, of `error_type`."""
        key = task, error_type if split == "train" else ""
        if key not in self._is_unused:
            self._is_unused[key] = self.is_eligible[task].copy()
        return self._is_unused[key]

    def _find_eligible(self, task: Task) -> BoolArray:
        """Return which candidates `task` may use: undisputed ones, and of masks a bounded sample."""
        is_eligible = np.array(
            [not is_disputed(candidate.annotation, task) for candidate in self.candidates], bool
        )
        if TASK_SPECS[task].geometry != "mask":
            return is_eligible
        mask_counts: Counter[str] = Counter()
        ranked = []
        for index in np.flatnonzero(is_eligible).tolist():
            candidate = self.candidates[index]
            if candidate.annotation.mask:
                photo_id = candidate.annotated_image.image_file.digest
                rank = (mask_counts[photo_id] + len(self._parent_items.get(photo_id, ()))) // 2
                ranked.append((rank, self.random_key[index], index))
                mask_counts[photo_id] += 1
        item_count = 2 * sum(self._partition.pair_counts[task].values())
        is_eligible[:] = False
        for *_, index in sorted(ranked)[: round(_RESERVE_MASKS + _MASKS_PER_ITEM * item_count)]:
            target = self.candidates[index].target
            is_eligible[index] = is_usable_mask(target.mask, target.box)
        return is_eligible

    def _compute_features(self, task: Task) -> FloatArray:
        eligible = [self.candidates[index] for index in np.flatnonzero(self.is_eligible[task])]
        shapes = [candidate.get_ground_truth(task) for candidate in eligible]
        rows = compute_features(task, shapes, [candidate.annotated_image for candidate in eligible])
        features = np.zeros((len(self.candidates), rows.shape[1]))
        features[self.is_eligible[task]] = rows
        return features

    def _count_classes(self, task: Task) -> dict[str, Counter[str]]:
        counts: dict[str, Counter[str]] = {}
        for index in np.flatnonzero(self.is_eligible[task]):
            candidate = self.candidates[index]
            counts.setdefault(candidate.annotation.subset, Counter())[candidate.name] += 1
        return counts


def is_usable_mask(mask: Mask, box: Box) -> bool:
    """Return whether `mask` has room for a target point, and is of the object at `box`."""
    is_thick = mask.area > 0 and mask.area >= _MIN_MASK_THICKNESS * mask.perimeter
    return is_thick and boxes.iou(mask.box, box) > _MIN_MASK_BOX_IOU


def _encode_values(values: Iterable[object]) -> IndexArray:
    """Return a small integer for each of `values`; equal values get the same one."""
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(value, len(codes)) for value in values], np.intp)


def _may_be_same_object(item: ParentItem, candidate: Candidate) -> bool:
    """Return whether `item` may show `candidate`, also through another source's annotation of it."""
    if item.source_id == candidate.annotation.source_id:
        return True
    if item.gt_bbox:
        return boxes.iou(item.gt_bbox, candidate.annotation.box) >= SAME_REGION_IOU
    is_same_source = item.source_dataset == candidate.annotation.source
    return not is_same_source and item.gt_class in candidate.plausible_names


def is_prominent(box: Box, region: Box) -> bool:
    """Return whether an object at `box` takes up enough of `region` to be mistaken for its subject."""
    overlap = boxes.compute_intersection_area(box, region)
    return overlap > 0 and (
        overlap >= 0.15 * boxes.compute_area(region) or overlap >= 0.5 * boxes.compute_area(box)
    )
