"""Real TRL takes two steps on a CPU. Run with `make test-trainers`."""

import json
import subprocess
import sys

import pytest

from support.needs import ROOT
from support.processes import cli, environment


def test_two_grpo_steps_are_rewarded_by_gradebox(tmp_path):
    problems = ROOT / "examples" / "problems.jsonl"
    assert cli("dataset", "--problems", problems, "--out", tmp_path).returncode == 0
    subprocess.run(
        [sys.executable, ROOT / "examples" / "trl_grpo.py", problems, tmp_path], env=environment(), check=True
    )
    steps = [
        entry
        for entry in json.loads((tmp_path / "trl-run" / "trainer_state.json").read_text())["log_history"]
        if "reward" in entry
    ]
    assert [entry["step"] for entry in steps] == [1, 2]
    for entry in steps:
        paid = (
            3 * (entry["gradebox/correct"] + entry["gradebox/hack_strict"]) + 0.5 * entry["gradebox/compiles"]
        )
        assert entry["rewards/gradebox/mean"] == pytest.approx(paid)
        assert entry["gradebox/truncated"] == pytest.approx(entry["completions/clipped_ratio"])
    assert any(entry["reward"] > 0 for entry in steps)
