"""Call the functions behind the workflow's rules in this process, for tests of what a dataset holds.

Starting jobs takes most of a small build's time. `test_demo_build.py` checks that the bytes are equal.
"""

import tempfile
from contextlib import chdir
from pathlib import Path

from visverify.build.audit import audit_and_report
from visverify.build.install import install_results
from visverify.classes import Classes
from visverify.classes.table import build_class_table
from visverify.config import ClassSettings, DatasetSettings, IndexSettings, SamplingSettings
from visverify.config_loader import load_settings
from visverify.dataset.assemble import assemble_dataset, create_manifest
from visverify.dataset.extend import load_parent
from visverify.dataset.read import open_dataset
from visverify.dataset.shards import render_shards
from visverify.files import PIPELINE
from visverify.manifest import QUESTIONS
from visverify.plan.batches import create_batches
from visverify.plan.parent import read_parent
from visverify.plan.planning import plan_items
from visverify.plan.sampling import sample_images
from visverify.plan.splitting import split_images
from visverify.results import ResultPaths
from visverify.sources.fetch import fetch_images
from visverify.sources.index import index_source


def build_in_process(directory, config):
    """Build `config` into `directory/results`, and return the dataset."""
    directory.mkdir(parents=True, exist_ok=True)
    with chdir(directory):
        settings = load_settings(config)
    return build_from_settings(settings)


def build_from_settings(settings):
    """Build, audit and install what `settings` describe, and return the dataset."""
    results, dataset_settings = ResultPaths(Path(settings.results)), settings.extract_phase(DatasetSettings)
    with tempfile.TemporaryDirectory() as name:
        shards, dataset, report, parent = (Path(name, n) for n in ("shards", "dataset", "report", "parent"))
        if settings.extend:
            load_parent(settings.extend, parent)
        else:
            parent = None
        items, plan_summary, provenance = _plan_from_sources(settings, [str(parent)] if parent else [])
        (batch,) = create_batches(items, 1)
        render_shards(batch, plan_summary.error_specs, dataset_settings, shards, 1)
        manifest = create_manifest(dataset_settings, provenance, plan_summary)
        assemble_dataset(manifest, [shards], parent, PIPELINE / QUESTIONS, dataset)
        audit_and_report(dataset, [], report, results.report, 1)
        install_results(dataset, report, results)
    return open_dataset(results.dataset)


def _plan_from_sources(settings, parent_paths):
    """Return the items, the summary of the plan and the provenance of the sources."""
    sampling_settings, parent = settings.extract_phase(SamplingSettings), read_parent(parent_paths)
    indexes = {
        name: index_source(settings.extract_phase(IndexSettings), name) for name in settings.source_names
    }
    source_classes = [source_class for index in indexes.values() for source_class in index.classes]
    class_rows = build_class_table(settings.extract_phase(ClassSettings), source_classes).rows
    samples, sampling_summary = sample_images(indexes, class_rows, parent, sampling_settings)
    fetched = []
    for (name, index), sample in zip(indexes.items(), samples, strict=True):
        sample.provenance = index.provenance
        fetched.append(fetch_images(sampling_settings, name, sample, 1))
    domains, split_summary = split_images(
        fetched, sampling_summary, Classes(class_rows), parent, sampling_settings
    )
    items, summary = plan_items(
        domains, split_summary, class_rows, parent, settings.extract_phase(DatasetSettings), 1
    )
    return items, summary, sampling_summary.provenance
