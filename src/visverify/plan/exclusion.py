"""Remove the source annotations that `exclude` names, and replace only the items that used them."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from visverify.geometry import boxes
from visverify.grading import JITTER_TAG
from visverify.manifest import ErrorSpec
from visverify.plan.allocation import Allocator
from visverify.plan.context import PartitionPlan, PlanContext
from visverify.plan.eligibility import SAME_REGION_IOU, mark_excluded_region
from visverify.plan.identity import compute_annotation_key, parse_annotation_key
from visverify.plan.parent import ParentItem
from visverify.plan.partitions import Partition
from visverify.plan.proposals import jitter_item
from visverify.plan.real.allocation import create_allocator
from visverify.plan.records import Item, Pair
from visverify.records import AnnotatedImage
from visverify.tasks import BOX_SET_TASK, NO_ERROR


class Excluder:
    """Applies the entries of `exclude` to `plans`, in place.

    Each entry starts from the state that the earlier ones left. So a list that grows at its end keeps every
    earlier replacement, and can name one of them.
    """

    def __init__(
        self,
        partitions: Sequence[Partition],
        plans: Sequence[PartitionPlan],
        context: PlanContext,
        error_specs: dict[str, ErrorSpec],
        compute_id: Callable[[Item], str],
    ) -> None:
        self._partitions, self._plans, self._context = partitions, plans, context
        self._error_specs, self._compute_id = error_specs, compute_id
        self._allocators: dict[int, Allocator] = {}
        self._images_by_photo_id = {
            annotated_image.image_file.digest: (index, annotated_image)
            for index, partition in enumerate(partitions)
            for annotated_image in partition.annotated_images
        }
        #: The `photo_id` and `source_id` of each annotation, by its key.
        self._annotations = {
            compute_annotation_key(photo_id, annotation.source_id): (photo_id, annotation.source_id)
            for photo_id, (_, annotated_image) in self._images_by_photo_id.items()
            for annotation in annotated_image.objects
        }
        self._parent_keys: dict[str, str] = {}
        self._parent_pairs: dict[str, list[ParentItem]] = defaultdict(list)
        for items in context.parent_items.values():
            for item in items:
                key = self._parent_keys[item.id] = compute_annotation_key(item.photo_id, item.source_id)
                self._annotations[key] = item.photo_id, item.source_id
                self._parent_pairs[item.pair_id].append(item)
        self.retired_ids: set[str] = set()
        self.excluded_keys: set[str] = set()

    def exclude_item(self, item_id: str) -> bool:
        """Remove the annotation of `item_id` from every task. Return False if the build does not have it."""
        key = self._parent_keys.get(item_id) or parse_annotation_key(item_id)
        if key is None:
            return False
        self.retired_ids.add(item_id)
        self.excluded_keys.add(key)
        if key not in self._annotations:
            return False
        photo_id, source_id = self._annotations[key]
        partition_index, annotated_image = self._images_by_photo_id.get(photo_id, (None, None))
        parent_items = self._context.parent_items.get(photo_id, [])
        regions: list[Sequence[float]] = [
            *(
                annotation.box
                for annotation in (annotated_image.objects if annotated_image else ())
                if annotation.source_id == source_id
            ),
            *(item.gt_bbox for item in parent_items if item.source_id == source_id and item.gt_bbox),
        ]

        def is_affected(
            item: Item | ParentItem, gt_box: Sequence[float] | None, box: Sequence[float] | None
        ) -> bool:
            """Return whether the item's object is the annotation, or its proposal is copied from that.

            Every box set of the image is affected, because the annotation's true class could be any.
            """
            if item.task == BOX_SET_TASK:
                return True
            used_boxes = gt_box, None if self._error_specs[item.error_type].same_object else box
            return item.source_id == source_id or any(
                boxes.iou(used, region) >= SAME_REGION_IOU
                for used in used_boxes
                if used
                for region in regions
            )

        if annotated_image and partition_index is not None:
            self._mark_excluded_regions(partition_index, annotated_image, regions)
            for pair in list(self._plans[partition_index].pairs):
                for item in pair.items:
                    is_on_image = item.image_file.digest == photo_id
                    if is_on_image and is_affected(item, item.gt_box, item.box):  # noqa: SIM102
                        if not self._replace_item(partition_index, pair, item):
                            break
        for parent_item in parent_items:
            if is_affected(parent_item, parent_item.gt_bbox, parent_item.proposed_bbox):
                self._replace_parent_pair(self._parent_pairs.pop(parent_item.pair_id, []))
        return True

    def _mark_excluded_regions(
        self, partition_index: int, annotated_image: AnnotatedImage, regions: Sequence[Sequence[float]]
    ) -> None:
        allocator = self._get_allocator(partition_index)  # Its pool must first hold the excluded objects too.
        for region in regions:
            mark_excluded_region(annotated_image, region)
        allocator.pool.refresh_annotated_image(annotated_image)

    def _get_allocator(self, index: int) -> Allocator:
        if index not in self._allocators:
            self._allocators[index] = create_allocator(self._partitions[index], self._context)
            self._allocators[index].restore_plan(self._plans[index])
        return self._allocators[index]

    def _replace_item(self, partition_index: int, pair: Pair, old: Item) -> bool:
        """Replace `old` in `pair`. Return False, with `pair` removed, if no object can replace it."""
        if old.task == BOX_SET_TASK:
            self._replace_box_set_pair(partition_index, pair)
            return False
        new = self._get_allocator(partition_index).replace_item(pair, old)
        self.retired_ids.update(item.id for item in ([old] if new else pair.items))
        if new:
            self._finish_item(new, old.tags)
        return new is not None

    def _replace_box_set_pair(self, partition_index: int, pair: Pair) -> None:
        """Replace both items of `pair`, since few other box sets have its class and box count."""
        allocator, old = self._get_allocator(partition_index), pair.incorrect
        allocator.box_sets.remove_pair(pair)
        self.retired_ids.update(item.id for item in pair.items)
        if new_pair := allocator.add_pair(old.task, old.split, old.error_type, old.pair_id):
            for item in new_pair.items:
                self._finish_item(item, [])

    def _replace_parent_pair(self, items: Sequence[ParentItem]) -> None:
        """Replace `items`, a whole pair of the parent, since a stored row cannot be matched again."""
        self.retired_ids.update(item.id for item in items)
        for old in (item for item in items if item.error_type != NO_ERROR):
            for index, partition in enumerate(self._partitions):
                if partition.images.domain != old.domain or old.split not in partition.pair_counts.get(
                    old.task, ()
                ):
                    continue
                if pair := self._get_allocator(index).add_pair(
                    old.task, old.split, old.error_type, old.pair_id
                ):
                    self._finish_item(pair.incorrect, [])
                    self._finish_item(pair.correct, [tag for item in items for tag in item.tags])
                    return

    def _finish_item(self, item: Item, replaced_tags: Sequence[str]) -> None:
        if JITTER_TAG in replaced_tags and not item.is_real:
            jitter_item(item, self._context.seed)
        item.id = self._compute_id(item)
