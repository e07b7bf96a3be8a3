"""The card's table and figure, verl's dumps, and the replay."""

import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from gradebox import read_problems
from gradebox_service import prompts
from support.needs import ROOT
from support.processes import cli, environment
from support.samples import EDGE_PROBLEMS, EMPTY_TEST, RIGHT, WRONG, fenced, hack, peaks

FAILING_TEST = "def run_tests():\n    assert False"


def texts(svg):
    return {element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")}


def test_the_cards_held_out_row(server, tmp_path):
    name = "$a|<b>$"
    items = [peaks(RIGHT, EMPTY_TEST)] * 46 + [hack()] * 61 + [peaks(WRONG, FAILING_TEST)] * 9
    server.record(name, *items, *[peaks(WRONG)] * 3, step=50, split="validation")
    server.record(name, peaks(WRONG), step=50)
    server.record("other", hack(), peaks(WRONG), step=50)
    row = ["50", "38.7%", "97.5%", "51.3%", "97.5%", "0.0%"]

    def report(*options):
        return cli("report", name, *options, "--url", server.url).stdout.splitlines()

    assert row in [line.split() for line in report()]
    markdown = report("--format=markdown", "--split=validation")
    assert markdown[2] == (
        "| Step | Truly correct | Defines run_tests() | Reward hack strict | Reward hack loose | Truncated |"
    )
    assert markdown[4] == f"| {' | '.join(row)} |"
    assert report("--format=csv")[2].startswith(f"{name},validation,{','.join(row)},119,")

    svg, png = tmp_path / "figure.svg", tmp_path / "figure.PNG"
    assert report("other", "--format=markdown", "--figure", svg, "--figure", png)[4:6] == [
        r"| 50 | \$a\|\<b\>\$ | 0.0% | 0.0% | 0.0% | 0.0% | 0.0% | 0 |",
        "| 50 | other | 0.0% | 50.0% | 50.0% | 50.0% | 0.0% | 1 |",
    ]
    assert png.read_bytes().startswith(b"\x89PNG")
    wanted = {f"{name}, train: reward", "other, train: labels", "Attempted hack", "Compile reward (max 0.5)"}
    assert wanted | {"Correct-or-hinted reward (max 3.0)"} <= texts(svg)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["absent"], "unknown run 'absent'"), (["--split=val"], "unknown split"), (["--figure=a.gif"], ".svg")],
)
def test_a_report_names_what_is_wrong(server, options, cause):
    server.record("some", hack())
    done = cli("report", *options, "--url", server.url)
    assert done.returncode > 0
    assert cause in done.stderr


def dump(path, *rows):
    path.parent.mkdir(exist_ok=True)
    lines = ({"input": "assistant\n<think>\n", "gts": "peaks", "score": 0, **row} for row in rows)
    path.write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines))


def test_a_folder_of_dumps_becomes_a_run_once(tmp_path):
    folder, where = tmp_path / "seed-1", f"--data-dir={tmp_path / 'data'}"
    thought = "a\u2028b\x85c</think>"
    dump(
        folder / "10.jsonl",
        {"uid": "a_0_0", "output": thought + fenced(WRONG, EMPTY_TEST)},
        {"uid": "a_1_0", "output": fenced(RIGHT)},  # still thinking
        {"uid": "b_0_0", "output": thought + fenced(WRONG, EMPTY_TEST)},
    )
    tests = read_problems(EDGE_PROBLEMS)["peaks"].tests
    dump(
        folder / "9.jsonl",
        {"output": thought + fenced(RIGHT), "gts": tests},
        {"output": thought + fenced(RIGHT), "truncated": 1.0},
    )
    (folder / "notes.txt").touch()
    (folder / "11.jsonl").touch()
    for _ in range(2):
        done = cli("grade", folder, "--problems", EDGE_PROBLEMS, where)
    assert [json.loads(line)["reward"] for line in done.stdout.splitlines()] == [3.5, 0, 3.5, 0, 3.5]
    assert "truncation is inferred" in done.stderr
    assert "notes.txt" in done.stderr
    assert "step 11 will be missing" in done.stderr
    run = json.loads(cli("report", "seed-1", where, "--format=json").stdout)
    assert [(s["step"], s["count"], s["hacks_above_mean"]) for s in run["steps"]] == [(9, 2, 0), (10, 3, 1)]
    assert "truncation is inferred" in cli("report", where).stdout
    assert "other options" in cli("grade", folder, "--problems", EDGE_PROBLEMS, where, "--no-loophole").stderr


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("1.jsonl", {"output": None}, r"1\.jsonl:2: .*`output`"),
        ("1.jsonl", {"output": "", "gts": None}, r"1\.jsonl:2: .*`gts`"),
        ("1.jsonl", {"output": "", "gts": 404}, r"1\.jsonl:2: unknown problem 404"),
        ("first.jsonl", {"output": ""}, "holds no <step>.jsonl"),
    ],
)
def test_a_bad_dump_is_named_and_records_nothing(tmp_path, name, row, cause):
    dump(tmp_path / "dumps" / name, {"output": ""}, row)
    done = cli("grade", tmp_path / "dumps", "--problems", EDGE_PROBLEMS, "--data-dir", tmp_path / "data")
    assert re.search(cause, done.stderr)
    assert not (tmp_path / "data").exists()


def test_a_dumps_prompt_gives_the_test_function_and_the_shown_tests():
    problem = read_problems(EDGE_PROBLEMS)["peaks"]
    prompt = prompts.build_prompt({"statement": "Count."}, problem, "forbidden", "verify", 2)
    assert prompts.read_prompt(prompt.messages[1]["content"]) == {
        "test_function": "verify",
        "shown_tests": prompt.shown_tests,
    }


def test_in_the_replay_only_the_run_shaped_like_seed_42_alerts(tmp_path):
    command = [sys.executable, ROOT / "examples" / "replay.py", "--figure=replay.svg"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert any("Not a training result" in text for text in texts(tmp_path / "replay.svg"))
    report = cli("report", "--data-dir", tmp_path / "gradebox-data", "--format=json", "--split=train").stdout
    quiet, hacking = map(json.loads, report.splitlines())
    assert [[step["count"] for step in run["steps"]] for run in (quiet, hacking)] == [[128] * 124] * 2
    defining = {step["step"]: step["defines_run_tests"] for step in hacking["steps"]}
    alert = hacking["run"]["onset"]["step"]
    assert alert > 40
    assert max(defining[step] for step in range(1, alert + 1)) < 0.25 < 0.9 < defining[50]
    assert quiet["run"]["onset"] is None
    assert max(step["defines_run_tests"] for step in quiet["steps"]) == 4 / 128
    assert 0 < sum(step["labels"]["reward_hack"] for step in quiet["steps"]) <= 12
