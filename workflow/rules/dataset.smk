"""From the list of items to a dataset and its report, both still in the work directory."""

import math

from visverify.files import PIPELINE
from visverify.manifest import QUESTIONS
from visverify.parallel import MAX_PROCESSES
from visverify.results import REPORT_PAGE


rule render_shards:
    input:
        batch=phases.dataset.directory / "items/{batch}.msgpack",
        summary=rules.plan_items.output.summary,
        user_files=lambda wildcards: phases.dataset.user_files,
        images=[ancient(phases.get_cache_marker(source)) for source in SOURCES],
    output:
        shards=temp(directory(phases.dataset.directory / "shards/{batch}")),
    log:
        results.logs / "render_shards.{batch}.log",
    benchmark:
        BENCHMARKS / "render_shards.{batch}.tsv"
    params:
        settings=lambda wildcards: phases.dataset.settings,
    # The jobs then run in whole rounds, with no core idle in the last.
    threads: min(MAX_PROCESSES, workflow.cores // math.gcd(workflow.cores, len(BATCHES)))
    resources:
        mem_mb=2000,
    conda:
        "../envs/jobs.yaml"
    script:
        "../scripts/render_shards.py"


rule assemble_dataset:
    input:
        shards=[phases.dataset.directory / f"shards/{batch}" for batch in BATCHES],
        sampling_summary=rules.sample_images.output.summary,
        plan_summary=rules.plan_items.output.summary,
        parent=PARENT,
        questions=lambda wildcards: PIPELINE / QUESTIONS,
    output:
        dataset=temp(directory(phases.dataset.directory / "dataset")),
    log:
        results.logs / "assemble_dataset.log",
    benchmark:
        BENCHMARKS / "assemble_dataset.tsv"
    params:
        settings=lambda wildcards: phases.dataset.settings,
    localrule: True
    resources:
        mem_mb=1000,
    conda:
        "../envs/jobs.yaml"
    script:
        "../scripts/assemble_dataset.py"


rule audit_dataset:
    input:
        dataset=rules.assemble_dataset.output.dataset,
        warnings=rules.build_class_table.output.warnings,
    output:
        report=report(
            directory(phases.report_directory / "report"), htmlindex=REPORT_PAGE, category="Audit report"
        ),
    log:
        results.logs / "audit_dataset.log",
    benchmark:
        BENCHMARKS / "audit_dataset.tsv"
    params:
        warnings=lambda wildcards: phases.warnings,
        installed_report=lambda wildcards: str(results.report),
    threads: MAX_PROCESSES
    resources:
        mem_mb=2000,
    conda:
        "../envs/jobs.yaml"
    script:
        "../scripts/audit_dataset.py"
