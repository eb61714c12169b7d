"""Merge copies of an image, select its targets, and assign it a group and a split.

An image's own hash decides whether it may be in `dev` or in `test`, so no other setting can move it between
them. A near-duplicate group takes one split, and its members that hash to the other are left out.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from visverify.classes import Classes
from visverify.config import SamplingSettings
from visverify.hashing import compute_digest
from visverify.plan.completeness.eligibility import list_exhaustive_labels
from visverify.plan.eligibility import RESERVE, RejectionLog, mark_excluded_annotations, select_targets
from visverify.plan.grouping import find_groups
from visverify.plan.parent import ParentDataset, ParentItem
from visverify.plan.real.confusions import find_confused_names
from visverify.plan.real.sampling import estimate_real_items
from visverify.plan.records import (
    DUPLICATE_IMAGE,
    NEAR_DUPLICATE_OF_OTHER_SPLIT,
    DomainImages,
    ExhaustiveLabel,
    ImageRole,
    SamplingSummary,
    SplitSummary,
)
from visverify.plan.sampling import MIN_IMAGES_PER_DOMAIN, NO_TARGET
from visverify.records import AnnotatedImage, Dropped, FetchedImages, LabelledObject, get_source_name
from visverify.tasks import BOX_SET_TASK, CLASS_SHARE, DEV_SHARE, ITEMS_PER_PHOTO, TASK_SPECS, Split, Task

_TARGETS_PER_IMAGE = 6  #: in `test` and `dev`; more give closer matches, and take longer to measure
_MIN_DEV_IMAGES = 2
_MIN_IMAGES_FOR_DEV = 6  #: A smaller export has no images to spare for `dev`.
_MAX_TEST_LOSS = 0.34  #: the share of a domain's `test` images that moving groups to `dev` may cost
#: Many box sets find no partner, so a split needs twice the usual supply of them, and this many more.
_RESERVE_BOX_SETS = 30
_SUPPLY_MARGIN = 1.4  #: of supply over demand, which `test` and `dev` keep when they cede groups to `train`


@dataclass(eq=False)
class SplitMember:
    """An image with its selected targets, while its group and split are being assigned."""

    annotated_image: AnnotatedImage
    role: ImageRole
    targets: list[LabelledObject]  #: best first
    own_split: Split  #: `dev` or `test`, from the image alone
    exhaustive_labels: list[ExhaustiveLabel]

    def count_candidates(self, task: Task) -> int:
        """Return how many objects or box sets the image offers to `task`."""
        geometry = TASK_SPECS[task].geometry
        if geometry == "box_set":
            return len(self.exhaustive_labels)
        return sum(geometry != "mask" or target.mask is not None for target in self.targets)

    def estimate_items(self, task: Task, uses: int) -> int:
        """Return the items that the image could give to `task`, if a candidate gives `uses` of them."""
        real_count = estimate_real_items(self.annotated_image.objects, task)
        return uses * self.count_candidates(task) if real_count is None else real_count


@dataclass(eq=False)
class Group:
    """Images that must not cross splits."""

    images: list[SplitMember] = field(default_factory=list)
    parent_items: list[ParentItem] = field(default_factory=list)  #: one for each of the parent's images
    split: Split | None = None  #: None if it joins groups that the parent has in different splits

    def list_members(self, split: Split | None) -> list[SplitMember]:
        """Return the images that would be used if the group were in `split`."""
        if split == "train":
            return self.images
        return [image for image in self.images if image.own_split == split and not image.role.is_train_only]


def split_images(
    fetched_sources: Sequence[FetchedImages],
    sampling: SamplingSummary,
    classes: Classes,
    parent: ParentDataset,
    settings: SamplingSettings,
) -> tuple[list[DomainImages], SplitSummary]:
    """Return the images of each domain, given those fetched for each of `settings.source_names`."""
    log = RejectionLog(sampling.dropped, sampling.class_statistics)
    for name, fetched in zip(settings.source_names, fetched_sources, strict=True):
        log.dropped[name].add(fetched.dropped)
    annotated_images = _merge_copies(
        [annotated_image for fetched in fetched_sources for annotated_image in fetched.annotated_images],
        log.dropped,
    )
    if parent.manifest and parent.manifest.excluded_annotations:
        mark_excluded_annotations(annotated_images, set(parent.manifest.excluded_annotations))
    images = []
    set_domains = settings.list_domains(BOX_SET_TASK)
    max_targets = max(_TARGETS_PER_IMAGE, settings.train_items_per_photo if settings.train_per_cell else 0)
    for annotated_image in sorted(
        annotated_images,
        key=lambda annotated_image: compute_digest(settings.seed, annotated_image.image_file.digest),
    ):
        role = sampling.roles[annotated_image.subset][annotated_image.id]
        labels = (
            list_exhaustive_labels(annotated_image, role.domain, classes, settings.min_object_px)
            if role.domain in set_domains
            else []
        )
        if targets := select_targets(annotated_image, role.domain, max_targets, classes, settings, log):
            images.append(SplitMember(annotated_image, role, targets, get_own_split(annotated_image), labels))
        else:
            log.dropped[get_source_name(annotated_image.subset)].photo(NO_TARGET)
    images_by_domain = _index_by_domain(images, settings)
    for name in settings.exports:
        _fill_small_dev_split(images_by_domain[name])

    groups = _group_images(images, parent)
    tasks = {domain: _list_tasks(domain, members, settings) for domain, members in images_by_domain.items()}
    for domain in tasks:
        domain_groups = [group for group in groups if _is_movable(group, domain)]
        _move_groups_to_dev(domain_groups, len(tasks[domain]) * settings.dev_per_cell / 2)
    if settings.train_per_cell:
        for domain in tasks:
            _move_groups_to_train(groups, domain, tasks[domain], settings)

    used = _apply_splits(groups, parent, log.dropped)
    used_by_domain = _index_by_domain([image for image in images if image in used], settings)
    class_shares = {
        domain: _compute_class_shares(members, classes) for domain, members in used_by_domain.items()
    }
    domains = []
    for domain, members in used_by_domain.items():
        own_names = {row.name for row in classes.rows.values() if row.domain == domain and row.keep}
        cross_domain_classes = {
            name: (other_domain, share)
            for other_domain, shares in class_shares.items()
            for name, share in shares.items()
            if name not in own_names
        }
        annotated_images = [image.annotated_image for image in members]
        min_option_count = 2 if domain in settings.exports else 4
        domains.append(
            DomainImages(
                domain,
                tasks[domain],
                annotated_images,
                cross_domain_classes,
                settings.min_object_px,
                min_option_count,
                {
                    member.annotated_image.image_file.digest: member.exhaustive_labels
                    for member in members
                    if member.exhaustive_labels
                },
                find_confused_names(annotated_images, classes) if domain in settings.reviewed_exports else {},
            )
        )
    notes = [note for domain in tasks if (note := _describe_empty_dev(domain, groups, settings))]
    reviews = {name: source.review for name, source in sampling.provenance.items() if source.review}
    return domains, SplitSummary(log.dropped, log.class_statistics, notes, reviews)


def get_own_split(annotated_image: AnnotatedImage) -> Split:
    """Return `dev` or `test`, from the image's bytes, or from its document if it is a page of one."""
    return "dev" if _hash_image(annotated_image) < DEV_SHARE else "test"


def _hash_image(annotated_image: AnnotatedImage) -> float:
    """Return a number in [0, 1) from the document of `annotated_image`, or else from its bytes."""
    # Changing this hash moves images between `dev` and `test` in every later build.
    return (
        int(compute_digest("split", annotated_image.group or annotated_image.image_file.digest), 16) / 2**64
    )


def _merge_copies(
    annotated_images: Iterable[AnnotatedImage], dropped: dict[str, Dropped]
) -> list[AnnotatedImage]:
    """Return one record for each original image, with the annotations of all identical files."""
    by_digest: dict[str, AnnotatedImage] = {}
    origins: set[str] = set()
    for annotated_image in annotated_images:
        kept = by_digest.get(annotated_image.image_file.digest)
        if kept is None and annotated_image.origin not in origins:
            by_digest[annotated_image.image_file.digest] = annotated_image
            origins.update([annotated_image.origin] if annotated_image.origin else [])
            continue
        if kept and kept.image_file.orientation == annotated_image.image_file.orientation:
            kept.objects += annotated_image.objects
            if annotated_image.origin and (annotated_image.origin, annotated_image.license) == (
                kept.origin,
                kept.license,
            ):
                continue
            for (
                annotation
            ) in annotated_image.objects:  # They can contradict a target, but the credit is not theirs.
                annotation.unfit = annotation.unfit or RESERVE
        dropped[get_source_name(annotated_image.subset)].photo(DUPLICATE_IMAGE)
    return list(by_digest.values())


def _index_by_domain(
    images: Iterable[SplitMember], settings: SamplingSettings
) -> dict[str, list[SplitMember]]:
    by_domain: dict[str, list[SplitMember]] = {domain: [] for domain in settings.tasks}
    for image in images:
        by_domain[image.role.domain].append(image)
    return by_domain


def _list_tasks(domain: str, images: Sequence[SplitMember], settings: SamplingSettings) -> list[Task]:
    """Return the tasks of `domain`. An export without masks has no mask task."""
    has_masks = domain not in settings.exports or any(
        target.mask for image in images for target in image.targets
    )
    return [task for task in settings.tasks[domain] if has_masks or TASK_SPECS[task].geometry != "mask"]


def _fill_small_dev_split(images: Sequence[SplitMember]) -> None:
    """Put the lowest hashes of a small export in `dev`. It is sampled in full, so every build agrees."""
    if _MIN_IMAGES_FOR_DEV <= len(images) < MIN_IMAGES_PER_DOMAIN:
        for image in sorted(images, key=lambda image: _hash_image(image.annotated_image))[:_MIN_DEV_IMAGES]:
            image.own_split = "dev"


def _group_images(images: Sequence[SplitMember], parent: ParentDataset) -> list[Group]:
    """Return the groups of `images`, each in the parent's split, or else in that of most of its members."""
    parent_items = [
        max(items, key=lambda item: item.phash is not None) for items in parent.items_by_photo.values()
    ]
    keys: list[list[tuple[str, ...]]] = []
    for image in images:
        annotated_image = image.annotated_image
        keys.append(
            [
                ("photo", annotated_image.image_file.digest),
                ("group", _compute_group_id(annotated_image.image_file.digest)),
            ]
        )
        keys[-1] += (
            [("document", annotated_image.subset, annotated_image.group)] if annotated_image.group else []
        )
    keys += [[("photo", item.photo_id), ("group", item.group_id)] for item in parent_items]
    labels = find_groups(
        [*(image.annotated_image.phash for image in images), *(item.phash for item in parent_items)], keys
    )
    groups: dict[int, Group] = defaultdict(Group)
    for image, label in zip(images, labels, strict=False):
        groups[label].images.append(image)
    for item, label in zip(parent_items, labels[len(images) :], strict=True):
        groups[label].parent_items.append(item)
    for group in groups.values():
        test_count, dev_count = len(group.list_members("test")), len(group.list_members("dev"))
        if parent_splits := {item.split for item in group.parent_items}:
            group.split = parent_splits.pop() if len(parent_splits) == 1 else None
        elif test_count or dev_count:
            group.split = "test" if test_count >= dev_count else "dev"
        else:
            group.split = "train"
    return [group for group in groups.values() if group.images]


def _compute_group_id(photo_id: str) -> str:
    """Return the id of a group whose lowest `photo_id` is the one given."""
    return compute_digest("group", photo_id)


def _is_movable(group: Group, domain: str) -> bool:
    """Return whether `group` may change split: it has no parent item, and no image outside `domain`."""
    return not group.parent_items and all(image.role.domain == domain for image in group.images)


def _move_groups_to_dev(groups: Sequence[Group], required_image_count: float) -> None:
    """Move mixed groups from `test` until `dev` has `required_image_count`, as a set of video clips needs."""
    test_groups = [group for group in groups if group.split == "test"]
    dev_count = sum(len(group.list_members("dev")) for group in groups if group.split == "dev")
    loss_budget = _MAX_TEST_LOSS * sum(len(group.list_members("test")) for group in test_groups)
    mixed = [group for group in test_groups if group.list_members("dev")]
    for group in sorted(mixed, key=lambda group: len(group.list_members("test"))):
        loss_budget -= len(group.list_members("test"))
        if dev_count >= required_image_count or loss_budget < 0:
            return
        group.split = "dev"
        dev_count += len(group.list_members("dev"))


def _move_groups_to_train(
    groups: Sequence[Group], domain: str, tasks: Sequence[Task], settings: SamplingSettings
) -> None:
    """Move groups that `test` and `dev` can spare to `train`, until that has enough."""

    def estimate_supply(group: Group, split: Split) -> Counter[Task | None]:
        """Return the items that `group` could give to each task, and under None to all of them together."""
        supply: Counter[Task | None] = Counter()
        limit, uses = (settings.train_items_per_photo, 2) if split == "train" else (ITEMS_PER_PHOTO, 1)
        for image in group.list_members(split):
            if image.role.domain == domain:
                counts = [image.estimate_items(task, uses) for task in tasks]
                supply.update({task: min(limit, count) for task, count in zip(tasks, counts, strict=True)})
                supply[None] += min(limit, sum(counts))
        return supply

    has_real_errors = domain in settings.exports and settings.exports[domain].original is not None
    surplus: dict[Split, Counter[Task | None]] = defaultdict(Counter)
    for split in ("test", "dev", "train"):
        for group in groups:
            if group.split == split:
                surplus[split].update(estimate_supply(group, split))
        demand = round(_SUPPLY_MARGIN * settings.per_cell(split))
        surplus[split].subtract(dict.fromkeys(tasks, demand))
        surplus[split][None] -= demand * len(tasks)
        if demand and BOX_SET_TASK in tasks and not has_real_errors:
            surplus[split][BOX_SET_TASK] -= demand + _RESERVE_BOX_SETS
    for group in groups:
        if group.split not in ("test", "dev") or not _is_movable(group, domain):
            continue
        loss, gain = estimate_supply(group, group.split), estimate_supply(group, "train")
        is_needed = any(surplus["train"][key] < 0 for key in +gain)
        if is_needed and all(surplus[group.split][key] >= count for key, count in (+loss).items()):
            surplus[group.split].subtract(loss)
            surplus["train"].update(gain)
            group.split = "train"


def _apply_splits(
    groups: Iterable[Group], parent: ParentDataset, dropped: dict[str, Dropped]
) -> set[SplitMember]:
    """Set `split` and `group` on the `AnnotatedImage` of each member that is used; return those members."""
    used = set()
    for group in groups:
        lowest_digest = min(image.annotated_image.image_file.digest for image in group.images)
        group_id = min(
            (item.group_id for item in group.parent_items), default=_compute_group_id(lowest_digest)
        )
        members = set(group.list_members(group.split))
        for image in group.images:
            annotated_image = image.annotated_image
            if items := parent.items_by_photo.get(annotated_image.image_file.digest):
                annotated_image.split, annotated_image.group = items[0].split, items[0].group_id
            elif group.split and image in members:
                annotated_image.split, annotated_image.group = group.split, group_id
            else:
                dropped[get_source_name(annotated_image.subset)].photo(NEAR_DUPLICATE_OF_OTHER_SPLIT)
                continue
            used.add(image)
            for target in image.targets[_TARGETS_PER_IMAGE:] if annotated_image.split != "train" else ():
                target.unfit = RESERVE
    return used


def _compute_class_shares(images: Iterable[SplitMember], classes: Classes) -> dict[str, float]:
    """Return the expected share of a domain's items for each class that other domains may borrow."""
    rows = (
        classes.rows[target.subset, target.label]
        for image in images
        for target in image.targets
        if not target.unfit and not image.role.is_train_only
    )
    counts = Counter(row.name for row in rows if not classes.fits_anything(row.name))
    cap = CLASS_SHARE * counts.total()
    total = sum(min(count, cap) for count in counts.values())
    return {name: min(count, cap) / total for name, count in sorted(counts.items())}


def _describe_empty_dev(domain: str, groups: Sequence[Group], settings: SamplingSettings) -> str:
    """Return a note if near-duplicates leave `domain` with no `dev` image, or else ""."""
    domain_groups = [group for group in groups if any(image.role.domain == domain for image in group.images)]
    if not settings.dev_per_cell or any(group.split == "dev" for group in domain_groups):
        return ""
    sizes = [sum(image.role.domain == domain for image in group.images) for group in domain_groups]
    if len(sizes) == sum(sizes):
        return ""
    return (
        f"{domain} has no dev items: {max(sizes):,} of the {sum(sizes):,} photos drawn are one group of "
        "near-duplicates, such as video frames, and a group stays in one split. Add photos of other scenes, "
        "or set `dev_per_cell: 0`."
    )
