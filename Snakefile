"""Build VisVerify-Bench: `snakemake --cores 16`. Each rule runs a short script that calls `visverify`."""

import atexit
import gc
import os
import shlex
import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.utils import min_version

from visverify.build.install import lock_results
from visverify.build.phases import define_phases
from visverify.build.summary import read_summary, read_warnings
from visverify.config_loader import drop_foreign_keys, load_settings, read_config
from visverify.exceptions import UserError

min_version("9.27")

# Snakemake 9.27 puts this path in a script's shell command without quotes, which fails if it has a space.
# `shlex.quote` leaves any other path as it is.
if os.path.exists(sys.executable):
    sys.executable = shlex.quote(sys.executable)

IS_MAIN_WORKFLOW = workflow.snakefile == workflow.main_snakefile

try:
    if IS_MAIN_WORKFLOW:
        for path in workflow.configfiles:
            read_config(Path(path))  # Snakemake would silently drop the first of two `exclude` lists.
    settings = load_settings(config if IS_MAIN_WORKFLOW else drop_foreign_keys(config))
    phases = define_phases(settings)
except UserError as error:
    sys.exit(f"visverify: {error}")

results = phases.results
SOURCES = settings.source_names
DOMAINS = list(settings.tasks)
BATCHES = list(settings.batches)
BENCHMARKS = results.work / "benchmarks"
os.environ["VISVERIFY_PROJECT"] = os.path.dirname(os.path.realpath(workflow.snakefile))  # See workflow/envs.


envvars:
    "VISVERIFY_PROJECT",


include: "workflow/rules/sources.smk"
include: "workflow/rules/parent.smk"
include: "workflow/rules/plan.smk"
include: "workflow/rules/dataset.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/publish.smk"


try:  # A workflow that includes this one may have an `all` already.
    DEFAULT_RULE = rules.all and "visverify_all"
except WorkflowError:
    DEFAULT_RULE = "all"


rule:
    name:
        DEFAULT_RULE
    default_target: IS_MAIN_WORKFLOW
    input:
        RESULT_FILES,


if IS_MAIN_WORKFLOW:  # These would replace an including workflow's hooks. No result depends on them.
    atexit.register(gc.freeze)  # Python's exit then skips its garbage collection, which takes 0.25 s.

    onstart:
        try:
            atexit.register(lock_results(results).close)
        except UserError as error:
            sys.exit(f"visverify: {error}")

    onsuccess:
        if is_installed(results, INSTALLED_MANIFEST):
            atexit.register(print, f"\n{read_summary(results)}")  # After Snakemake's own last lines.

    onerror:
        print(read_warnings(phases.source_warnings), end="", file=sys.stderr)
