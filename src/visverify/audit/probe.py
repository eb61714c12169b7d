"""The blind probe: how well the answers of `test` and `dev` can be predicted without pixels."""

import hashlib
import importlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from visverify.audit.features import FeatureExtractor, Features
from visverify.audit.findings import BlindResults, OptionsResult, ProbeResult
from visverify.audit.folds import BoolArray, Fold, encode_values, make_folds
from visverify.audit.items import StoredItem
from visverify.manifest import ErrorSpec
from visverify.parallel import process_map
from visverify.tasks import CROSS_SUBSET_TAG, EVALUATION_SPLITS, TASKS

MAX_ITEMS = 4000  #: A larger task is sampled, which bounds the time and widens the interval.
MIN_ITEMS_PER_LABEL = 10  #: An AUC needs this many correct items, and as many incorrect ones.


def run_blind_probe(
    items: Iterable[StoredItem], error_types: dict[str, ErrorSpec], cores: int = 1
) -> BlindResults:
    """Return the probes of each task, of the class names alone and of the options alone."""
    items = [item for item in items if item.split in EVALUATION_SPLITS]
    extractor = FeatureExtractor(items)
    shuffled = sorted(items, key=lambda item: hashlib.sha256(item.pair_key.encode()).digest())
    probed_items = select_probed_items(shuffled, error_types)
    swap_types = [name for name, spec in error_types.items() if spec.group in ("class", "both")]
    jobs: list[Callable[[], Any]] = [
        partial(
            _probe_items,
            [item for item in probed_items if item.task == task][:MAX_ITEMS],
            extractor.extract_item_features,
            list(error_types),
            by_domain=True,
        )
        for task in reversed(TASKS)  # The slowest job starts first.
    ]
    jobs += [
        partial(
            _probe_items,
            shuffled[: 2 * MAX_ITEMS],
            extractor.extract_name_features,
            [*swap_types, CROSS_SUBSET_TAG],
        ),
        partial(_probe_options, [item for item in shuffled if item.choice_options][:MAX_ITEMS], extractor),
    ]
    if len(items) >= 2 * MIN_ITEMS_PER_LABEL:
        import_model()  # Once, before the workers fork.
    # Workers get indices, so that a forked process inherits the items instead of unpickling them.
    *task_results, names, options = process_map(partial(_run_job, jobs), range(len(jobs)), cores)
    tasks: dict[str, ProbeResult] = {
        task: result for task, result in zip(TASKS, reversed(task_results), strict=True) if result
    }
    left_out = _get_pixel_free_types(error_types)
    if any(get_probe_type(item) == CROSS_SUBSET_TAG for item in items):
        left_out.append(CROSS_SUBSET_TAG)
    return BlindResults(tasks, left_out, names, options)


def import_model() -> None:
    """Import the probe's learners, which takes about a second."""
    importlib.import_module("visverify.audit.model")


def _run_job(jobs: Sequence[Callable[[], Any]], index: int) -> Any:
    return jobs[index]()


def get_probe_type(item: StoredItem) -> str:
    """Return the error type of `item`, or the tag `cross_subset` if it has that."""
    return CROSS_SUBSET_TAG if CROSS_SUBSET_TAG in (item.tags or ()) else item.error_type


def _get_pixel_free_types(error_types: dict[str, ErrorSpec]) -> list[str]:
    return [name for name, spec in error_types.items() if not spec.needs_pixels]


def select_probed_items(items: Sequence[StoredItem], error_types: dict[str, ErrorSpec]) -> list[StoredItem]:
    """Return `items` without those that need no pixels by design, and without as many correct items.

    The correct items removed are their partners, or in a dataset without pairs, others of the same cell.
    """
    omitted_types = {*_get_pixel_free_types(error_types), CROSS_SUBSET_TAG}
    omitted = [item for item in items if get_probe_type(item) in omitted_types]
    omitted_pairs = {item.pair_id for item in omitted if item.pair_id}
    surplus = Counter((item.task, item.domain, item.split) for item in omitted if not item.pair_id)
    selected = []
    for item in items:
        cell = (item.task, item.domain, item.split)
        if item.is_correct and not item.pair_id and surplus[cell]:
            surplus[cell] -= 1
        elif get_probe_type(item) not in omitted_types and item.pair_id not in omitted_pairs:
            selected.append(item)
    return selected


def _has_enough_items(is_incorrect: BoolArray) -> bool:
    return bool(min(is_incorrect.sum(), (~is_incorrect).sum()) >= MIN_ITEMS_PER_LABEL)


def _probe_items(
    items: Sequence[StoredItem],
    extract_features: Callable[[StoredItem], Features],
    probe_types: Collection[str],
    by_domain: bool = False,
) -> ProbeResult | None:
    """Return the result over all `items`, and over each of `probe_types` that has enough of them."""
    is_incorrect = np.array([not item.is_correct for item in items], bool)
    if not _has_enough_items(is_incorrect):
        return None
    from visverify.audit import model

    table = model.FeatureTable.from_rows([extract_features(item) for item in items])
    predictions = model.predict_out_of_fold(table, is_incorrect, make_folds(items))
    pairs = encode_values(item.pair_key for item in items)
    groups = encode_values(item.group_key for item in items)

    def evaluate_rows(rows: BoolArray) -> ProbeResult:
        auc = model.estimate_auc(predictions.scores[rows], is_incorrect[rows], pairs[rows], groups[rows])
        return ProbeResult(auc, model.rank_features(table, predictions, is_incorrect, rows))

    result = evaluate_rows(np.ones(len(items), bool))
    item_types = np.array([get_probe_type(item) for item in items])
    is_paired = all(item.pair_id for item in items)
    for name in probe_types:
        is_of_type = is_incorrect & (item_types == name)
        is_control = ~is_incorrect & np.isin(pairs, pairs[is_of_type]) if is_paired else ~is_incorrect
        if _has_enough_items(is_incorrect[rows := is_of_type | is_control]):
            result.error_types[name] = evaluate_rows(rows)
    domains = sorted({item.domain for item in items})
    for domain in domains if by_domain and len(domains) > 1 else ():
        if _has_enough_items(is_incorrect[rows := np.array([item.domain == domain for item in items])]):
            result.domains[domain] = evaluate_rows(rows)
    return result


def _probe_options(items: Sequence[StoredItem], extractor: FeatureExtractor) -> OptionsResult | None:
    if len(items) < 2 * MIN_ITEMS_PER_LABEL:
        return None
    from visverify.audit import model

    options = [(index, name) for index, item in enumerate(items) for name in item.choice_options or ()]
    item_indices = np.array([index for index, _ in options])
    is_answer = np.array([name == items[index].choice_answer for index, name in options])
    table = model.FeatureTable.from_rows(
        [
            extractor.extract_option_features(name, items[index].choice_options or ())
            for index, name in options
        ]
    )
    folds = [Fold(fold.is_train[item_indices], fold.is_test[item_indices]) for fold in make_folds(items)]
    scores = model.predict_out_of_fold(table, is_answer, folds).scores
    first_rows = item_indices.searchsorted(np.arange(len(items)))
    is_chosen = scores == np.maximum.reduceat(scores, first_rows)[item_indices]
    # Tied options share the credit.
    hits = np.bincount(item_indices, is_chosen & is_answer) / np.bincount(item_indices, is_chosen)
    accuracy = model.estimate_interval(
        float(hits.mean()),
        (hits - hits.mean()) / len(hits),
        encode_values(item.pair_key for item in items),
        encode_values(item.group_key for item in items),
    )
    return OptionsResult(accuracy, round(float((1 / np.bincount(item_indices)).mean()), 4))
