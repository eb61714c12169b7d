"""What every script under `workflow/scripts` needs: its settings, its log and its error handling."""

import faulthandler
import gc
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from threadpoolctl import threadpool_limits

from visverify.config import IndexSettings
from visverify.exceptions import UserError

#: `visverify build` sets this variable. It sends stderr, which jobs share with Snakemake, to a log file.
MESSAGES_TO_STDOUT = "VISVERIFY_MESSAGES_TO_STDOUT"
_THREAD_COUNT_VARIABLES = ("OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")


def read_settings[T: IndexSettings](snakemake: Any, phase: type[T]) -> T:
    """Return the job's `params.settings` as the settings class `phase`."""
    connections = snakemake.resources.get("connections", 1)
    return msgspec.convert(snakemake.params.settings | {"connections": connections}, phase)


@contextmanager
def log_job(snakemake: Any) -> Iterator[None]:
    """Send the job's warnings and its failure to both its `log` file and stderr.

    A `UserError` or `OSError` exits with one line; its traceback goes to the log alone.
    """
    # Jobs divide their `threads` among processes themselves, and idle BLAS threads spin.
    os.environ.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"))
    threadpool_limits(1)  # for the libraries that are loaded already
    if MESSAGES_TO_STDOUT in os.environ:
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    with Path(snakemake.log[0]).open("w", encoding="utf-8", buffering=1) as log_file:
        handlers: list[logging.Handler] = [logging.StreamHandler(log_file), logging.StreamHandler()]
        logging.basicConfig(format="visverify: %(message)s", handlers=handlers)
        logging.captureWarnings(True)
        faulthandler.enable(log_file)
        print(f"{snakemake.rule} started with {snakemake.threads} threads", file=log_file)
        try:
            yield
        except (UserError, OSError) as error:
            traceback.print_exc(file=log_file)
            sys.exit(f"visverify: {error}")
        except Exception:
            traceback.print_exc(file=log_file)
            raise
        finally:
            faulthandler.disable()
        print(f"{snakemake.rule} finished after {sum(os.times()[:4]):.2f} s of CPU", file=log_file)
    gc.freeze()  # Python's exit then skips its garbage collection, which takes up to 0.2 s.
