import io
import json
import math
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, PngImagePlugin
from scipy import stats
from sklearn import metrics
from support.hub import Repo, hub  # noqa: F401
from support.judge_server import Completion, JudgeServer, Refusal

from visverify.cli import main
from visverify.protocols.terravis import prompts, replies

VIOLATION_DESCRIPTIONS = {
    name: description for types in prompts.LEVELS.values() for name, description in types.items()
}


@pytest.fixture
def run_terravis(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, code=0):
        assert main(["terravis", *map(str, arguments)]) == code
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else out + err

    return run_command


def make_upstream_entry(id, violations=(), eligible=True, default_verdict=False, score=None, **fields):
    """Return a result in the authors' format. Types that are not in `violations` get `default_verdict`."""
    detections = [
        {
            "violation_type": name,
            "detected": name in violations or default_verdict,
            "severity": dict(violations).get(name, ""),
            "raw_detection_answer": "text",
            "raw_severity_answer": "text" if name in violations else "",
            "valid_severity_output": True if name in violations else None,
        }
        for name in prompts.TYPES
    ]
    entries = {
        "eligibility": {"raw_answer": "text", "is_eligible": eligible},
        "violation_detections": detections if eligible else [],
        "lambda": 1.0,
        "alpha": 0.5,
        "judge_model": "theirs",
    }
    return {"image_id": id, "terravis_score": {"score": score or "n/a", "score_entries": entries}, **fields}


def write_results(path, entries):
    path.write_text(json.dumps(entries, indent=2))
    return path


def make_image(width, format="PNG", side=16, **options):
    """Scripts tell images apart by their width."""
    file = io.BytesIO()
    Image.frombytes("RGB", (width, side), random.Random(width).randbytes(3 * width * side)).save(
        file, format, **options
    )
    return file.getvalue()


def get_image_width(call):
    (image,) = call.images
    return Image.open(io.BytesIO(image)).width


def reply_by_script(call):
    """Width 10 is flawless, 11 has a major and a minor flaw, 12 is out of scope, 13 and 14 are unreadable."""
    if "Answer: Eligible" in call.text:
        return {12: "Answer: N/A\nReason: a logo", 13: "A cat."}.get(
            get_image_width(call), "Answer: Eligible"
        )
    if "Severity: Major" in call.text:
        assert "Evidence: it melts" in call.text
        return "Severity: Major" if "Type: Relative scale" in call.text else "hard to say"
    if get_image_width(call) == 11 and any(
        VIOLATION_DESCRIPTIONS[name] in call.text for name in ("Relative scale", "Optical effect")
    ):
        return "Answer: Yes\nAffected aspect: the cup\nEvidence: it melts"
    return "A cat." if get_image_width(call) == 14 else "Answer: No"


def make_judge_arguments(server, images="flux"):
    return "judge", images, "--out", "r.jsonl", "--judge", "chat:m", "--base-url", server.url, "--retries", 0


def write_images(tmp_path, *widths):
    (tmp_path / "flux").mkdir(exist_ok=True)
    for width in widths:
        (tmp_path / f"flux/{width}.png").write_bytes(make_image(width))
    return tmp_path / "flux"


@pytest.mark.parametrize(
    ("parse", "reply", "expected"),
    [
        (replies.parse_detection, "Answer: Yes\nEvidence: no shadow", True),
        (replies.parse_detection, '- **ANSWER:** "no".', False),
        (replies.parse_detection, "### Answer:\n\n`Yes`, no hand has five fingers", True),
        (replies.parse_detection, "Answer: Yes\n2. Answer: No", False),
        (replies.parse_detection, "Answer: Yes\nEvidence: a sign reads answer: no", True),
        (replies.parse_detection, "So my final answer: no", False),
        (replies.parse_detection, "<think>Answer: Yes</think>Answer: No", False),
        (replies.parse_detection, "<think>Answer: Yes", None),
        (replies.parse_detection, "Answer: Nothing", None),
        (replies.parse_detection, "Answer: Yes or No", None),
        (replies.parse_detection, "Answer: <yes/no>", None),
        (replies.parse_detection, "Answer:\nEvidence: no", None),
        (replies.parse_detection, "Yes", None),
        (replies.parse_detection, prompts.DETECTION, None),
        (replies.parse_eligibility, prompts.ELIGIBILITY, None),
        (replies.parse_severity, prompts.SEVERITY, None),
        (replies.parse_eligibility, "Answer: Eligible.", True),
        (replies.parse_eligibility, "answer: yes", True),
        *(
            (replies.parse_eligibility, f"Answer: {no}", False)
            for no in ("N/A", "Ineligible", "Not eligible", "no")
        ),
        (replies.parse_eligibility, "Answer: not applicable", False),
        (replies.parse_eligibility, "Answer: N/A or Eligible", None),
        (replies.parse_severity, "Severity: MINOR\nReason: not major", "minor"),
        (replies.parse_severity, "Severity: 'Major' | 'Minor'", None),
    ],
)
def test_reading_replies(parse, reply, expected):
    assert parse(reply) == expected


def test_the_published_examples_are_reproduced(run_terravis, sample, tmp_path):
    published = json.loads((sample / "judges/terravis_examples.json").read_text())
    assert published["violation_types"] == prompts.TYPES
    examples = published["examples"]
    entries = [make_upstream_entry(e["id"], e["violations"], e["eligible"]) for e in examples]
    report = run_terravis("score", write_results(tmp_path / "r.json", entries), "--json")
    assert (report["mean"], report["scored"], report["total"]) == (0.2606, 5, 6)
    assert [i["score"] for i in report["images"]] == pytest.approx([e["score"] for e in examples], abs=1e-12)


def test_the_authors_files_are_rescored_from_their_findings(run_terravis, tmp_path):
    failed = make_upstream_entry("failed", {"Contact state": "major"}, default_verdict=None, t2i_model="b")
    failed["terravis_score"]["score_entries"]["violation_detections"][0]["raw_detection_answer"] = ""
    entries = [
        make_upstream_entry(
            "minor", {"Contact state": "minor"}, default_verdict=None, score=0.9, t2i_model="a"
        ),
        make_upstream_entry("garbled", default_verdict=None, score=1.0, t2i_model="a"),
        make_upstream_entry("clean", score=1.0, t2i_model="b"),
        failed,
    ]
    path = write_results(tmp_path / "r.json", entries)
    report = run_terravis("score", path, "--json")
    scores = [image["score"] or image["cause"] for image in report["images"]]
    assert scores == [math.exp(-0.5), "unreadable", 1, "failed"]
    assert {name: part["mean"] for name, part in report["by_generator"].items()} == {"a": 0.6065, "b": 1}
    assert report["by_type"]["Contact state"] == {"rate": 0.5, "major": 0, "minor": 1}
    assert report["by_generator"]["a"]["unreadable_share"] == (17 + 18) / (20 + 19)
    assert report["changed"] == 2
    lenient = run_terravis("score", path, "--json", "--unreadable-as-no", "--lambda", 2, "--alpha", 1)
    assert [image["score"] for image in lenient["images"]] == [math.exp(-2), 1, 1, None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "no results"),
        ('[{"image_id": "a"', "not valid JSON"),
        ('[{"image_id": "a"}]', "entry 1: no terravis_score"),
        (json.dumps([make_upstream_entry("a")] * 2), "entry 2: repeated image_id 'a'"),
        (
            json.dumps([make_upstream_entry("a")]).replace("Energy source", "Energy"),
            "18 types once; see 'Energy'",
        ),
        (json.dumps([make_upstream_entry("a", {"Contact state": "grave"})]), "Invalid enum value 'grave'"),
        (
            json.dumps([make_upstream_entry(id) for id in "ab"]).replace("theirs", "mine", 1),
            "one judge at a time",
        ),
    ],
    ids=range(7),
)
def test_a_malformed_result_file_is_named_with_the_cause(run_terravis, tmp_path, text, cause):
    (tmp_path / "r.json").write_text(text)
    message = run_terravis("score", "r.json", code=2)
    assert "r.json: " in message
    assert cause in message


@pytest.mark.parametrize("form", ["r.parquet", "r.csv"])
def test_agreement_matches_scipy(run_terravis, tmp_path, form):
    rng, entries, rows, expected_rows = random.Random(0), [], [], []
    for index in range(120):
        violations = {name: rng.choice(["major", "minor"]) for name in prompts.TYPES[: rng.randrange(3)]}
        ratings = [rng.choice([None, 5 - len(violations), 5 - len(violations), 5, 2]) for _ in range(3)]
        split, valid_ratings = ("coco_t2i", "genai_bench")[index % 2], [r for r in ratings if r]
        entries.append(make_upstream_entry(str(index), violations, eligible=index % 17 > 0))
        rows.append(
            {"image_id": str(index), "benchmark": split, "prompt_id": index // 10, "ratings": ratings}
        )
        if index % 17 and len(valid_ratings) > 1:
            score = math.exp(-sum(1 if severity == "major" else 0.5 for severity in violations.values()))
            expected_rows.append(
                (split, score, np.mean(valid_ratings), np.mean(np.array(valid_ratings) < 5) >= 0.5)
            )
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "r.parquet")
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    (tmp_path / "r.csv").write_text("\n".join(";".join(map(str, line)) for line in lines))
    results = write_results(tmp_path / "r.json", [*entries, make_upstream_entry("unrated")])

    agreement = run_terravis("score", results, "--ratings", form, "--json")["agreement"]
    assert agreement["dropped"] == {"not_rated": 1, "not_applicable": 120 - len(expected_rows)}
    for split, actual in [(None, agreement["pooled"]), *agreement["by_split"].items()]:
        _, scores, means, votes = zip(*(row for row in expected_rows if split in (None, row[0])), strict=True)
        expected = {
            "spearman": stats.spearmanr(scores, means).statistic,
            "kendall": stats.kendalltau(scores, means).statistic,
            "pearson": stats.pearsonr(scores, means).statistic,
            "f1": metrics.f1_score(votes, np.array(scores) < 1),
        }
        assert {name: actual[name] for name in expected} == pytest.approx(expected)
        assert all(
            actual["intervals"][n][0] < value < actual["intervals"][n][1] for n, value in expected.items()
        )
    assert f"{agreement['pooled']['kendall']:.3f} [" in run_terravis("score", results, "--ratings", form)


def test_ratings_with_no_scored_image_give_no_metric(run_terravis, tmp_path):
    (tmp_path / "r.csv").write_text("image_id,rating_mean\na,4.0\n")
    results = write_results(tmp_path / "r.json", [make_upstream_entry("a", eligible=False)])
    report = run_terravis("score", results, "--ratings", "r.csv", "--json")
    assert report["mean"] is report["agreement"]["pooled"]["spearman"] is None


def test_a_directory_goes_through_every_stage(run_terravis, tmp_path):
    images = write_images(tmp_path, 11, 12, 13, 14)
    prompt = PngImagePlugin.PngInfo()
    prompt.add_text("parameters", "the secret prompt")
    (images / "10.PNG").write_bytes(make_image(10, pnginfo=prompt))
    (images / "._10.png").write_bytes(b"a resource fork")
    with JudgeServer(reply_by_script) as server:
        assert "3 of 5 answered, 2 unreadable" in run_terravis(*make_judge_arguments(server))
        calls = {
            entry: [call for call in server.calls if get_image_width(call) == entry]
            for entry in range(10, 15)
        }
        assert [len(image_calls) for image_calls in calls.values()] == [19, 21, 1, 3, 19]
        assert [call.body["temperature"] for call in calls[13]] == [0, 0.4, 0.6]
        assert all(
            call.body["max_tokens"] == 256 and b"secret" not in call.images[0] for call in server.calls
        )
    report = run_terravis("score", "r.jsonl", "--json")
    assert {image["image_id"]: image["score"] or image["cause"] for image in report["images"]} == {
        "10.PNG": 1,
        "11.png": math.exp(-1.5),
        "12.png": "out_of_scope",
        "13.png": "unreadable",
        "14.png": "unreadable",
    }
    assert (list(report["by_generator"]), report["changed"]) == (["flux"], 0)
    assert "0.6116       2/5" in run_terravis("score", "r.jsonl")


@pytest.mark.parametrize("fault", [Refusal(503), Completion("", "length")])
def test_a_failed_image_has_no_score_and_resumes_where_it_stopped(run_terravis, tmp_path, fault):
    write_images(tmp_path, 10)
    with JudgeServer(lambda call: fault if len(server.calls) == 6 else reply_by_script(call)) as server:
        run_terravis(*make_judge_arguments(server), code=1)
        assert run_terravis("score", "r.jsonl", "--json")["by_generator"]["flux"]["not_scored"]["failed"] == 1
        run_terravis(*make_judge_arguments(server))
        run_terravis(*make_judge_arguments(server))
    assert (len(server.calls), run_terravis("score", "r.jsonl", "--json")["mean"]) == (20, 1)


def test_a_broken_or_replaced_image_is_named(run_terravis, tmp_path):
    images = write_images(tmp_path, 12)
    (images / "cut.webp").write_bytes(b"RIFF")
    with JudgeServer(reply_by_script) as server:
        assert "cut.webp: not a" in run_terravis(*make_judge_arguments(server), code=1)
        (images / "cut.webp").write_bytes(make_image(12, "WEBP"))
        run_terravis(*make_judge_arguments(server))
        (images / "12.png").write_bytes(make_image(10))
        assert "12.png has changed since it was judged" in run_terravis(*make_judge_arguments(server), code=2)
    assert "needs a judge that writes text" in run_terravis(
        "judge", "flux", "--out", "x", "--judge", "random", code=2
    )


def test_the_data_set_is_judged_and_rated_from_the_hub(run_terravis, hub):  # noqa: F811
    shards = {}
    for split, widths in {"coco_t2i": (10, 11), "genai_bench": (300, 301)}.items():
        rows = [
            {
                "image": {"bytes": make_image(entry, side=entry), "path": None},
                "image_id": f"i{entry}",
                "model": "qwen",
            }
            | {"benchmark": split, "prompt_id": f"{entry:04}", "prompt": "the secret prompt"}
            | {"rating_mean": 5.0 - 3 * (entry % 2), "has_violation_majority": entry % 2 == 1}
            for entry in widths
        ]
        pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
        shards[f"data/{split}-00000-of-00001.parquet"] = file.getvalue()
    hub.repos["owner/rated"] = Repo(private=False)
    hub.repos["owner/rated"].add_commit(shards)
    with JudgeServer(reply_by_script) as server:
        run_terravis(*make_judge_arguments(server, "owner/rated"), "--split", "coco_t2i", "--limit", 1)
        run_terravis(*make_judge_arguments(server, "owner/rated"), "--split", "coco_t2i")
    assert len(server.calls) == 40
    assert not any("secret" in call.text for call in server.calls)
    report = run_terravis("score", "r.jsonl", "--ratings", "owner/rated", "--json")
    assert list(report["by_generator"]) == ["qwen"]
    assert [report["agreement"]["by_split"]["coco_t2i"][name] for name in ("n", "spearman", "f1")] == [
        2,
        1,
        1,
    ]
    assert hub.served_bytes < sum(map(len, shards.values()))  # Never the images of the other split.


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,7,true", "r.csv: line 2: a rating is '7'"),
        ("a,4,often", "r.csv: line 2: has_violation_majority is 'often'"),
        (",4,true", "r.csv: line 2: no image_id"),
        ("b,4,true", "r.json: none of its image ids is among the ratings"),
    ],
)
def test_bad_ratings_are_named_with_the_cause(run_terravis, tmp_path, row, cause):
    (tmp_path / "r.csv").write_text(f"image_id,rating_mean,has_violation_majority\n{row}\n")
    assert cause in run_terravis(
        "score", write_results(tmp_path / "r.json", [make_upstream_entry("a")]), "--ratings", "r.csv", code=2
    )
