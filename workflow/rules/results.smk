"""From the work directory to the files that users open. Only a dataset that passed its audit gets here."""

from visverify.build.install import DATASET_DOCUMENTS, is_installed
from visverify.build.phases import is_class_table_output
from visverify.results import REPORT_COUNTS, REPORT_PAGE, REPORT_SUMMARY

INSTALLED_MANIFEST = phases.installed_manifest
# Snakemake does not miss a shard of `results`, nor notice another dataset in its place. A target that asks for
# this file has the results installed again. Its name changes with each installation, so it never exists.
REINSTALL_REQUEST = []
if INSTALLED_MANIFEST.exists() and not is_installed(results, INSTALLED_MANIFEST):
    REINSTALL_REQUEST = [phases.report_directory / f"reinstall.{INSTALLED_MANIFEST.stat().st_mtime_ns}"]

CLASS_TABLE = []
if is_class_table_output(settings):
    CLASS_TABLE = [results.class_table]

    rule install_class_table:
        input:
            csv=rules.build_class_table.output.csv,
        output:
            table=update(results.class_table),
            table_copy=update(results.class_table_copy),
        log:
            results.logs / "install_class_table.log",
        localrule: True
        priority: 100  # A build that stops for a class's sake leaves the table to edit.
        conda:
            "../envs/jobs.yaml"
        script:
            "../scripts/install_class_table.py"


rule install_results:
    input:
        dataset=rules.assemble_dataset.output.dataset,
        report=rules.audit_dataset.output.report,
    output:
        [update(results.dataset / name) for name in DATASET_DOCUMENTS],
        [touch(path) for path in REINSTALL_REQUEST],
        page=update(results.report / REPORT_PAGE),
        counts=report(update(results.report / REPORT_COUNTS), category="Counts"),
        summary=report(update(results.report / REPORT_SUMMARY), category="Counts"),
        installed_manifest=INSTALLED_MANIFEST,
    log:
        results.logs / "install_results.log",
    benchmark:
        BENCHMARKS / "install_results.tsv"
    params:
        phase_directories=lambda wildcards: list(map(str, phases.list_directories())),
    localrule: True
    conda:
        "../envs/jobs.yaml"
    script:
        "../scripts/install_results.py"


RESULT_FILES = [*rules.install_results.output, *CLASS_TABLE]


rule report:
    input:
        RESULT_FILES,
