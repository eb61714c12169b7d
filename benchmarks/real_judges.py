"""Run two real models on a dataset, on a CPU, and score them.

    python benchmarks/real_judges.py DATASET OUT [--smolvlm N] [--siglip N]

SmolVLM, served on loopback, gives its verdict on N items over all tasks, at one request each. SigLIP 2
answers every classification item, or N of them. 0 leaves a model out. A rerun resumes.
Needs the `chat` and `siglip` extras, `transformers[serving]` and `num2words`.
"""

import argparse
import sys
from pathlib import Path

from serve_smolvlm import MODEL, run_server

from visverify.cli import main


def run_visverify(*words: object) -> None:
    print("\n$ visverify", *words, flush=True)
    if code := main([str(word) for word in words]):
        sys.exit(code)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("out", type=Path)
    parser.add_argument("--smolvlm", type=int, default=120, metavar="N")
    parser.add_argument("--siglip", type=int, metavar="N")
    parser.add_argument("--port", type=int, default=8611)
    args = parser.parse_args()

    if args.smolvlm:
        answers = args.out / "smolvlm.jsonl"
        with run_server(args.port) as url:
            judge = ["--judge", f"chat:{MODEL}", "--base-url", url, "--connections", 1, "--max-tokens", 64]
            run_visverify(
                "judge", args.dataset, *judge, "--side-questions", "--limit", args.smolvlm, "--out", answers
            )
        run_visverify("score", args.dataset, answers, "--out", args.out / "smolvlm")
    if args.siglip != 0:
        answers, limit = args.out / "siglip.jsonl", ["--limit", args.siglip] if args.siglip else []
        run_visverify("judge", args.dataset, "--judge", "siglip", *limit, "--out", answers)
        run_visverify("score", args.dataset, answers, "--out", args.out / "siglip")
