"""`visverify check DATA --out DIR`."""

import argparse
from pathlib import Path
from typing import get_args

from visverify.cli.build import add_config_argument, load_export_settings
from visverify.cli.judge_options import (
    add_judge_arguments,
    add_question_arguments,
    get_judge_options,
    make_integer_parser,
    select_questions,
)
from visverify.config import Style
from visverify.exceptions import UserError
from visverify.judging.questions import read_questions
from visverify.judging.spec import open_judge
from visverify.tasks import BOX_SET_TASK, OBJECT_TASKS, TASKS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="your COCO, YOLO, VOC, LabelMe or CVAT export")
    add("--out", required=True, type=Path, metavar="DIR", help="for the page and tables; a rerun resumes it")
    add_config_argument(parser, "class descriptions and font, as for build")
    add(
        "--task",
        choices=TASKS,
        help="completeness looks for missing objects (default: a mask, else a box, as the judge supports)",
    )
    add(
        "--all-classes",
        action="store_true",
        help="for completeness: also the classes that an image has no box of",
    )
    add("--style", choices=get_args(Style), help="how boxes and masks are shown")
    add(
        "--min-object-px",
        type=make_integer_parser(0, 10**5),
        default=0,
        metavar="N",
        help="skip smaller objects",
    )
    add(
        "--limit",
        type=make_integer_parser(1, 10**9),
        metavar="N",
        help="ask about a fixed sample of N labels",
    )
    add("--dry-run", action="store_true", help="count the requests and estimate their cost; needs no key")
    add_question_arguments(parser)
    add_judge_arguments(parser, default_spec="local")


def run_command(args: argparse.Namespace) -> int | None:
    from visverify.judging.checking.check import CheckJob, check_labels, estimate_check
    from visverify.judging.inference import select_tasks

    if args.all_classes and args.task != BOX_SET_TASK:
        raise UserError(f"--all-classes needs --task {BOX_SET_TASK}")
    if args.min_object_px and args.task == BOX_SET_TASK:
        raise UserError(
            f"--task {BOX_SET_TASK} shows every box, or its object would seem missing; remove --min-object-px"
        )
    settings = load_export_settings([args.data], *args.config)
    settings.style = args.style or settings.style
    settings.min_object_px = args.min_object_px
    questions = select_questions(args, read_questions)
    with open_judge(args.judge, get_judge_options(args)) as judge:
        usable_questions = (
            questions if args.task else {task: questions[task] for task in OBJECT_TASKS if task in questions}
        )
        tasks = select_tasks(judge, usable_questions, args.task and [args.task])
        job = CheckJob(settings, tasks, judge, questions, args.out, args.limit, args.all_classes)
        return (estimate_check if args.dry_run else check_labels)(job)
