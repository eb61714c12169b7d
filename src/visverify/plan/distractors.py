"""The options of the four-way question.

A pair's items get the same options where they can: the two true classes, and two more that relate to each
other as those do. Each name is offered in proportion to how often it is true. So no name, no similarity
between options, and not the presence of the proposed class reveals an answer.
"""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from random import Random

from visverify.classes import Classes
from visverify.plan.labels import LabelSampler
from visverify.plan.pool import Candidate
from visverify.plan.records import Item

OPTION_COUNT = 4


class DistractorSampler:
    """Draws the false options (distractors) of one partition's classification items."""

    def __init__(
        self, items: Iterable[Item], labels: LabelSampler, classes: Classes, min_option_count: int
    ) -> None:
        """`items` are all that have options in the partition, whether or not those are set yet."""
        self._labels, self._classes, self._min_option_count = labels, classes, min_option_count
        #: How many more times each name should be a distractor.
        self._deficits: Counter[str] = Counter()
        for item in items:
            self._deficits[item.gt_class] += OPTION_COUNT - 1
            self._deficits.subtract(name for name in item.options if name != item.gt_class)

    def set_options(self, entries: Sequence[tuple[Item, Candidate]], rng: Random) -> None:
        """Set `options` on the items of `entries`: the two of a pair, or a single one."""
        required = dict.fromkeys(name for item, _ in entries for name in (item.proposed_class, item.gt_class))
        shared = self._draw_options(
            [name for name in required if name in self._labels.frequency],
            self._labels.list_distractor_tiers(entries[0][1]),
            set().union(*(candidate.plausible_names for _, candidate in entries)),
            rng,
        )
        for item, candidate in entries:
            options = list(dict.fromkeys((item.gt_class, item.proposed_class)))
            options += [
                name for name in shared if name not in candidate.plausible_names and name not in options
            ]
            options = self._complete_options(options[:OPTION_COUNT], candidate, rng)
            item.options = rng.sample(options, len(options))
            self._deficits.subtract(name for name in options if name != item.gt_class)

    def _complete_options(self, options: list[str], candidate: Candidate, rng: Random) -> list[str]:
        """Return four options, or as many as exist. A cross-domain one leaks less than two that overlap."""
        tiers = self._labels.list_distractor_tiers(candidate)
        if self._min_option_count == OPTION_COUNT:
            tiers.append(self._labels.list_cross_domain_names(candidate))
        options = self._draw_options(options, tiers, candidate.plausible_names, rng)
        for tier in tiers:
            if missing_count := OPTION_COUNT - len(options):
                options += sorted(tier - candidate.plausible_names - set(options))[:missing_count]
        return options

    def _draw_options(
        self, required: list[str], tiers: list[Set[str]], forbidden: set[str], rng: Random
    ) -> list[str]:
        """Return `required`, plus names from the first `tiers` that have any unrelated to the others."""
        options = list(required)
        for tier in tiers:
            while len(options) < OPTION_COUNT:
                names = tier - forbidden - set().union(*map(self._classes.related, options))
                if len(options) == 3 and len(required) < 3:
                    names = self._list_analogous_names(options, names) or names
                if not names:
                    break
                ordered = sorted(names)
                options += rng.choices(
                    ordered, [max(self._deficits[name], 0) ** 2 + 0.01 for name in ordered]
                )
        return options

    def _list_analogous_names(self, options: list[str], names: Set[str]) -> Set[str]:
        """Return those of `names` that are similar to the third option only if the second is to the first."""
        first, second, third = options
        similar = self._classes.similar(third) & names
        return similar if second in self._classes.similar(first) else names - similar
