import io
import json
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from support.judge_server import JudgeServer

from visverify.cli import main
from visverify.protocols.crai import rubric

DIMENSIONS = ["CRAI_CEA", "CRAI_CC", "CRAI_CS", "CRAI_CI", "CRAI_HP"]
HEADER = ["id", *DIMENSIONS, "CRAI_composite"]
IDS = [f"img_{photo:03}_v{version}" for photo in range(1, 9) for version in range(1, 6)]
REPLY = dict(zip(DIMENSIONS, [1, 0.5, 0.75, 1, 0.2], strict=True))


def make_scores(seed, ids=IDS):
    """Scores that fall with the caption version, with many ties and a constant last dimension."""
    rng, rows = random.Random(seed), {}
    for id in ids:
        scores = [min(1, rng.randint(0, 6 - int(id[-1])) / 4) for _ in range(4)] + [0.1]
        rows[id] = [*scores, round(float(np.dot(scores, [0.3, 0.2, 0.2, 0.2, -0.1])), 4)]
    return rows


def write_scores(path, rows):
    lines = [HEADER, *([id, *scores] for id, scores in rows.items())]
    Path(path).write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    return path


def read_scores(path):
    header, *lines = (line.split("\t") for line in Path(path).read_text().splitlines())
    assert header == HEADER
    return {id: list(map(float, scores)) for id, *scores in lines}


@pytest.fixture
def run_crai(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scores("gold.tsv", make_scores(0))

    def run_command(*arguments, code=0):
        assert main(["crai", *map(str, arguments)]) == code
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else out + err

    return run_command


@pytest.fixture
def split(tmp_path):
    """One photo, 20 pixels wide; the image of caption version N is N pixels wide."""
    for kind in ("ref", "generated"):
        (tmp_path / "dev/imgs" / kind).mkdir(parents=True)
    Image.new("RGB", (20, 8)).save(tmp_path / "dev/imgs/ref/img_001.JPG")
    for id in IDS[:5]:
        Image.new("RGB", (int(id[-1]), 8)).save(tmp_path / f"dev/imgs/generated/{id}.png")
    rows = [f"{id}\timg_001\t{id[-2:]}\tسوق {id[-1]}" for id in IDS[:5]]
    (tmp_path / "dev/captions.tsv").write_text("\n".join(["id\timage_id\tversion\tcaption", *rows]), "utf-8")
    return tmp_path / "dev"


def make_judge_arguments(server):
    return "judge", "dev", "--out", "out", "--judge", "chat:m", "--base-url", server.url


def test_metrics_match_scipy(run_crai):
    report = run_crai(
        "score", "gold.tsv", write_scores("p.tsv", dict(reversed(make_scores(1).items()))), "--json"
    )
    gold, predicted = (np.array(list(make_scores(seed).values())) for seed in (0, 1))
    prior = np.tile(gold[:, 5].reshape(8, 5).mean(0), 8)
    cases = [(report, predicted[:, 5], gold[:, 5]), (report["version_prior"], prior, gold[:, 5])]
    cases += [
        (report["by_dimension"][name], predicted[:, n], gold[:, n]) for n, name in enumerate(DIMENSIONS[:4])
    ]
    cases += [(report["by_version"][f"v{n + 1}"], predicted[n::5, 5], gold[n::5, 5]) for n in range(5)]
    for actual, predicted, truth in cases:
        assert actual["spearman"] == pytest.approx(stats.spearmanr(predicted, truth).statistic)
        assert actual["mae"] == pytest.approx(abs(predicted - truth).mean(), abs=1e-4)
    assert report["by_dimension"]["CRAI_HP"]["spearman"] is None
    assert (report["scored"], report["total"], report["photos"], report["warnings"]) == (40, 40, 8, [])
    low, high = report["intervals"]["spearman"]
    assert low < report["spearman"] < high
    assert re.search(r"CRAI_HP +N/A +0.0000", run_crai("score", "gold.tsv", "p.tsv"))


def test_the_organisers_sample_is_refused(run_crai, sample):
    message = run_crai("score", "gold.tsv", sample / "judges/crai_sample_submission.tsv", code=2)
    assert "5 rows for a split of 40" in message
    formula = dict(re.findall(r"img_001_(v\d): CRAI_composite is \S+ but the formula gives (\S+)", message))
    assert formula.items() >= {"v1": "0.735", "v2": "0.525", "v4": "0.585", "v5": "0.14"}.items()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("CRAI_HP", "HP", "missing column CRAI_HP"),
        ("img_001_v2", "img_001_v1", "line 3: repeated id img_001_v1"),
        ("img_001_v2", "../img_001_v2", "line 3: malformed id"),
        ("img_001_v2", "img_009_v2", "ids that are not in the split: 1, such as img_009_v2"),
        ("\t0.1\t", "\t\t", "line 2: img_001_v1: CRAI_HP is ''"),
        ("\t0.1\t", "\tnan\t", "CRAI_HP is 'nan', not a number"),
        ("\t0.1\t", "\t-0.16\t", "CRAI_HP is '-0.16', not a number from -0.15 to 1"),
        ("\t0.1\t", "\t0.21\t", "line 2: img_001_v1: CRAI_composite is"),
    ],
)
def test_the_format_check(run_crai, old, new, cause):
    Path("p.tsv").write_text(Path("gold.tsv").read_text().replace(old, new, 1))
    assert cause in run_crai("score", "gold.tsv", "p.tsv", code=2)


def test_missing_ids_are_an_error_unless_allowed(run_crai):
    write_scores("p.tsv", make_scores(0, IDS[:12]))
    assert "missing ids: 28" in run_crai("score", "gold.tsv", "p.tsv", code=2)
    report = run_crai("score", "gold.tsv", "p.tsv", "--allow-missing", "--json")
    assert (report["scored"], report["total"], report["mae"]) == (12, 40, 0)


def test_what_the_official_check_only_warns_of(run_crai):
    text = Path(write_scores("p.tsv", {id: [0, 0, 0.3, 0, 1, -0.04] for id in IDS})).read_text()
    Path("p.tsv").write_text(text.replace("\n", "\tnote\n"))
    extra, tiers = run_crai("score", "gold.tsv", "p.tsv", "--json")["warnings"]
    assert extra == "extra columns: note"
    assert "off its tiers" in tiers
    Path("p.csv").write_text(text.replace("\t", ","))
    assert "separated by tabs" in run_crai("score", "gold.tsv", "p.csv")


def test_baselines_predict_training_means(run_crai, split):
    train = np.array(list(make_scores(0).values()))
    for baseline, expected in {
        "mean": np.tile(train.mean(0), (5, 1)),
        "version-prior": train.reshape(8, 5, 6).mean(0),
    }.items():
        run_crai("judge", split, "--judge", baseline, "--train", "gold.tsv", "--out", baseline)
        np.testing.assert_allclose(
            list(read_scores(f"{baseline}/predictions.tsv").values()), expected, atol=1e-4
        )
    gold = write_scores("dev.tsv", make_scores(2, IDS[:5]))
    assert run_crai("score", gold, "mean/predictions.zip", "--json")["spearman"] is None
    report = run_crai("score", gold, "version-prior", "--train", "gold.tsv", "--json")
    assert report["minus_version_prior"]["mae"] == report["minus_version_prior"]["spearman"] == 0
    assert "needs --train" in run_crai("judge", split, "--judge", "mean", "--out", "x", code=2)


def test_the_rubric_judge_leaves_out_what_fails_and_resumes(run_crai, split):
    valid_reply = f"```json\n{json.dumps(REPLY | {'CRAI_composite': 0})}\n```"
    with JudgeServer(lambda call: "A market." if "سوق 3" in call.text else valid_reply) as server:
        assert "img_001_v3: an unreadable reply: 'A market.'" in run_crai(
            *make_judge_arguments(server), code=1
        )
        assert len(read_scores("out/predictions.tsv")) == 4
        server.script = lambda call: valid_reply
        run_crai(*make_judge_arguments(server))
        assert len(server.calls) == 6
        system, *parts = server.calls[-1].parts
        part_summaries = [
            part if isinstance(part, str) else Image.open(io.BytesIO(part)).width for part in parts
        ]
        assert part_summaries == ["Reference photo:", 20, "Caption: سوق 3", "Generated image:", 3]
        assert all(name in system for name in DIMENSIONS)
        Image.new("RGB", (9, 9)).save(split / "imgs/generated/img_001_v2.png")
        assert "img_001_v2 has changed" in run_crai(*make_judge_arguments(server), code=2)
    assert read_scores("out/predictions.tsv") == dict.fromkeys(IDS[:5], [*REPLY.values(), 0.73])  # noqa: RUF024
    with zipfile.ZipFile("out/predictions.zip") as archive:
        assert archive.read("predictions.tsv") == Path("out/predictions.tsv").read_bytes()
    assert "another judge" in run_crai(
        "judge", split, "--judge", "mean", "--train", "gold.tsv", "--out", "out", code=2
    )


def test_a_missing_or_broken_image_is_named(run_crai, split):
    image_path = split / "imgs/generated/img_001_v4.png"
    image_path.unlink()
    with JudgeServer(lambda call: json.dumps(REPLY)) as server:
        assert "no image imgs/generated/img_001_v4.png" in run_crai(*make_judge_arguments(server), code=2)
        assert not server.calls
        image_path.write_text("Not Found")
        assert "img_001_v4.png: not a" in run_crai(*make_judge_arguments(server), code=1)


@pytest.mark.parametrize("change", [{"CRAI_CC": 5}, {"CRAI_CC": True}, {"CRAI_CC": None}, {"CRAI_HP": -0.1}])
def test_a_reply_needs_five_scores_in_range(change):
    assert rubric.parse_scores(json.dumps(REPLY | change)) is None
