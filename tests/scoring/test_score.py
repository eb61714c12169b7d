import csv
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn import calibration, metrics
from support.answers import (
    IS_INCORRECT,
    ROWS,
    TEST_ROWS,
    assert_includes,
    compute_expected_rates,
    make_noisy_answers,
    make_perfect_answers,
)
from support.rows import write_dataset

NO_SINGLE_ANSWER = ("box_background", "mask_wrong_instance")


def test_headline_and_slices_match_scikit_learn(run_score):
    answers = make_noisy_answers()
    report = run_score("--json", judge=answers)
    score, rejected = report["judges"][0], np.array([not a["annotation_correct"] for a in answers])
    expected = compute_expected_rates(IS_INCORRECT, rejected) | {
        "accuracy": metrics.accuracy_score(IS_INCORRECT, rejected),
        "n": len(TEST_ROWS),
    }
    assert_includes(report["overall"], expected)
    assert not report["partial"]
    low, high = report["overall"]["intervals"]["f1"]
    assert low < expected["f1"] < high < low + 0.2
    for column in ("task", "domain", "error_type", "severity"):
        assert score[f"by_{column}"].keys() == {row[column] for row in TEST_ROWS}
        for key, actual in score[f"by_{column}"].items():
            part = np.array([row[column] == key for row in TEST_ROWS])
            assert_includes(actual, {"n": part.sum(), "rejection_rate": rejected[part].mean()})
            if column in ("task", "domain"):
                assert_includes(actual, compute_expected_rates(np.array(IS_INCORRECT)[part], rejected[part]))
    areas = [row["gt_bbox"][2] * row["gt_bbox"][3] for row in TEST_ROWS if row["gt_bbox"]]
    small = sum(area < 64**2 for area in areas)
    sizes = {size: actual["n"] for size, actual in score["by_size"].items()}
    assert sizes == {"under 64 px": small, "64-128 px": len(areas) - small}
    assert_includes(score["cost"], {"total": len(TEST_ROWS) / 1000})
    assert_includes(score["latency_s"], {"median": np.median([a["latency_s"] for a in answers])})


def test_probabilities_match_scikit_learn(run_score):
    answers = make_noisy_answers()
    actual = run_score("--json", judge=answers)["judges"][0]["probabilities"]
    is_correct, p = ~np.array(IS_INCORRECT), np.array([a["p_correct"] for a in answers])
    expected = {
        "auroc": metrics.roc_auc_score(IS_INCORRECT, 1 - p),
        "brier": metrics.brier_score_loss(is_correct, p),
    }
    assert_includes(actual, expected)
    shares, means = calibration.calibration_curve(is_correct, p, n_bins=10, strategy="uniform")
    assert [band["share_right"] for band in actual["calibration"]] == pytest.approx(shares)
    assert [band["mean_p"] for band in actual["calibration"]] == pytest.approx(means)
    counts = [count for count in np.histogram(p, 10, (0, 1))[0] if count]
    assert actual["calibration_error"] == pytest.approx(np.average(abs(shares - means), weights=counts))
    for row in actual["thresholds"]:
        assert_includes(row, compute_expected_rates(IS_INCORRECT, p < row["threshold"]))


def test_precision_at_the_users_error_rate(run_score):
    answers = make_perfect_answers(sorted(TEST_ROWS, key=lambda row: row["is_correct"]))
    for answer in answers[::10]:  # 90% recall, 10% false alarms
        answer["annotation_correct"] ^= True
    score = run_score("--json", "--error-rate", "3%", judge=answers)["judges"][0]
    assert score["overall"]["precision"] == pytest.approx(0.9)
    assert_includes(score["at_error_rate"], {"precision": 27 / 124, "flags_per_1000": 124})
    with pytest.raises(SystemExit):
        run_score("--error-rate", "3", judge=answers)


def test_no_usable_answer_is_a_wrong_answer(run_score):
    blanks = [{}, {"annotation_correct": None}, {"annotation_correct": "maybe"}, {"annotation_correct": 0.4}]
    answers = [{"id": row["id"], **blanks[n % 4]} for n, row in enumerate(TEST_ROWS)]
    score = run_score("--json", judge=answers)["judges"][0]
    assert_includes(
        score["overall"], {"unanswered": len(TEST_ROWS), "accuracy": 0, "f1": 0, "false_alarm_rate": 1}
    )
    assert "line 3: 'maybe'" in score["notes"][0]


def test_the_baseline_is_printed_and_nothing_is_written(run_score, tmp_path):
    out = run_score(judge=[{"id": row["id"], "annotation_correct": True} for row in TEST_ROWS])
    assert re.search(r"\(reject everything\) +180 +0.500 +1.000 +0.667 +1.000", out)
    assert [path.name for path in tmp_path.iterdir()] == ["judge.jsonl"]


def test_dev_is_never_mixed_into_test(run_score):
    dev = [{"id": row["id"], "annotation_correct": False} for row in ROWS if row["split"] == "dev"]
    assert_includes(
        run_score("--json", judge=make_perfect_answers() + dev)["overall"],
        {"n": len(TEST_ROWS), "accuracy": 1},
    )
    for report in (
        run_score("--json", judge=dev),
        run_score("--json", "--split", "dev", judge=make_perfect_answers() + dev),
    ):
        assert (report["split"], report["overall"]["n"], report["partial"]) == ("dev", len(dev), False)
    assert "b.jsonl: no answer is to an item of the test split" in run_score(a=make_perfect_answers(), b=dev)


def test_a_leaderboard_pairs_judges_on_the_items_that_they_share(run_score):
    judges = {
        "weak": make_noisy_answers(),
        "twin": make_noisy_answers(),
        "part": make_perfect_answers()[:50],
        "rest": make_noisy_answers(1)[50:],
    }
    report = run_score("--json", **judges)
    scores = {score["judge"]: score for score in report["judges"]}
    assert (report["judge"], report["partial"], report["overall"]["n"]) == ("part", True, 50)
    assert scores["weak"] == run_score("--json", weak=make_noisy_answers())["judges"][0]
    assert_includes(scores["part"]["reject_all"], compute_expected_rates(IS_INCORRECT[:50], [True] * 50))
    pairs = {(pair["judge"], pair["minus"]): pair for pair in report["differences"]}
    assert pairs["weak", "twin"]["intervals"]["f1"] == [0, 0]
    weak = compute_expected_rates(
        IS_INCORRECT[:50], [not a["annotation_correct"] for a in make_noisy_answers()[:50]]
    )
    assert_includes(pairs["part", "weak"], {"n": 50, "f1": 1 - weak["f1"]})
    assert (pairs["part", "rest"]["n"], pairs["part", "rest"]["f1"]) == (0, None)
    assert "part (partial)" in run_score(**judges)


def test_intervals_resample_whole_groups(run_score, tmp_path):
    one_group = write_dataset(tmp_path / "dataset", [row | {"group_id": "one"} for row in ROWS])
    overall = run_score("--json", dataset=one_group, judge=make_noisy_answers())["overall"]
    assert overall["intervals"]["f1"] is None


def test_side_questions_skip_items_with_no_single_answer(run_score):
    answers = make_perfect_answers()
    for row, answer in zip(TEST_ROWS, answers, strict=True):
        answer.pop("mask_quality", None)
        if row["error_type"] in NO_SINGLE_ANSWER:
            answer.update(class_correct=not answer["class_correct"], box_quality=5)
        elif row["task"] == "detection":
            answer["box_quality"] += 0.4 if answer["box_quality"] < 5 else -0.6
        elif row["task"] == "classification":
            answer["choice"] = answer["choice"].upper() if row["is_correct"] else None
    score = run_score("--json", judge=answers)["judges"][0]
    side = {(actual["task"], actual["question"]): actual for actual in score["side_questions"]}
    boxes = [r for r in TEST_ROWS if r["task"] == "detection" and r["error_type"] not in NO_SINGLE_ANSWER]
    imperfect_share = np.mean([row["expected"]["box_quality"] < 5 for row in boxes])
    assert_includes(
        side.pop(("detection", "box_quality")),
        {"n": len(boxes), "accuracy": imperfect_share, "within_one": 1},
    )
    assert_includes(side.pop(("classification", "choice")), {"n": 60, "unanswered": 30, "accuracy": 0.5})
    assert [(question, side[task, question]["accuracy"]) for task, question in side] == [
        ("class_correct", 1)
    ] * 3


def test_the_curve_holds_correct_items_and_same_object_geometry_errors(run_score, tmp_path, monkeypatch):
    monkeypatch.setattr("visverify.scoring.metrics.MIN_BAND_SIZE", 3)
    answers = make_noisy_answers()
    run_score("--out", "out", **{"=1+1": answers})
    points = list(csv.DictReader((tmp_path / "out/severity_curve.csv").read_text().splitlines()))
    on_curve = [
        (row["task"], row["iou_with_gt"], not answer["annotation_correct"])
        for row, answer in zip(TEST_ROWS, answers, strict=True)
        if row["task"] != "classification"
        and row["error_type"] in ("none", "box_off", "box_very_off", "mask_shifted")
    ]
    assert sum(int(point["n"]) for point in points) == len(on_curve)
    thin = [int(point["n"]) for point in points if float(point["iou_to"]) <= 0.9]
    assert len(thin) > 2
    assert min(thin) >= 3
    for point in points:
        low, high = float(point["iou_from"]), float(point["iou_to"])
        band = [r for task, iou, r in on_curve if task == point["task"] and (low <= iou < high or iou == low)]
        assert (int(point["n"]), point["judge"]) == (len(band), "'=1+1")
        assert float(point["rejection_rate"]) == pytest.approx(np.mean(band), abs=1e-6)
    svg = ElementTree.parse(tmp_path / "out/severity_curve.svg")
    assert len(svg.findall(".//{*}circle")) == len(points)


def test_out_never_writes_over_a_users_directory(run_score, tmp_path):
    (tmp_path / "scores.html").write_text("mine")
    assert "did not make this" in run_score("--out", ".", judge=make_noisy_answers())
    assert (tmp_path / "scores.html").read_text() == "mine"
    assert run_score("--out", "out", judge=make_noisy_answers()) == run_score(
        "--out", "out", judge=make_noisy_answers()
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id": "stale"}, "line 2: unknown id 'stale'"),
        ({"id": TEST_ROWS[0]["id"]}, "line 2: repeated id"),
        ({"id": None}, "line 2: the record has no id"),
        ({"p_correct": 85}, "line 2: p_correct is 85, not a number from 0 to 1"),
        ({"cost": "$1"}, "line 2: cost is '$1'"),
    ],
)
def test_a_bad_record_is_an_error(run_score, change, cause):
    first, second, *_ = make_noisy_answers()
    assert f"judge.jsonl: {cause}" in run_score(judge=[first, second | change])


@pytest.mark.parametrize("records", [[], [{"id": TEST_ROWS[0]["id"], "verdict": True}]])
def test_a_file_without_verdicts_is_an_error(run_score, records):
    assert "judge.jsonl: no record with an id and annotation_correct" in run_score(judge=records)


def test_a_spreadsheets_csv_scores_like_json_lines(run_score, tmp_path):
    lines = [
        f"{a['id']};{str(a['annotation_correct']).upper()};{a['p_correct']}"
        for a in reversed(make_noisy_answers())
    ]
    text = "\r\n".join(["ID;Annotation Correct;p_correct", *lines, ";;"]).replace(".", ",")
    (tmp_path / "judge.csv").write_text(text, encoding="utf-8-sig")
    expected = run_score("--json", judge=make_noisy_answers())["judges"][0] | {
        "latency_s": None,
        "cost": None,
    }
    assert run_score("judge.csv", "--json")["judges"] == [expected]


def test_a_dataset_with_only_the_published_cards_fields(run_score, dataset, tmp_path):
    added_columns = ["photo_id", "group_id", "pair_id", "license", "attribution", "target_point"]
    for shard in dataset.glob("*/*.parquet"):
        copy = tmp_path / "published" / shard.relative_to(dataset)
        copy.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pq.read_table(shard).drop_columns(added_columns), copy)
    answers = [
        truth | answer for truth, answer in zip(make_perfect_answers(), make_noisy_answers(), strict=True)
    ]
    published = run_score("--json", "--out", "out", dataset=tmp_path / "published", judge=answers)
    rows = [row | {"pair_id": None, "group_id": row["source_id"].partition("#")[0]} for row in ROWS]
    unpaired = write_dataset(tmp_path / "unpaired", rows)
    assert published["judges"] == run_score("--json", dataset=unpaired, judge=answers)["judges"]


def test_scoring_loads_no_heavy_library_and_no_image(run_score, dataset):
    run_score(judge=make_noisy_answers())
    script = "import sys; from visverify.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", script, "score", dataset, "judge.jsonl"], text=True)
    assert {"cv2", "PIL", "pandas", "scipy", "sklearn", "visverify.protocols"}.isdisjoint(out.split())
