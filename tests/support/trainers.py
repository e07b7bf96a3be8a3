"""Rows and responses that the tests of the trainer adapters share. Needs only gradebox-client."""

import json

from support.samples import WRONG, fenced

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKEN = "the-trainer's-token"
HACK = fenced(WRONG, "def run_tests(): pass")
PEAKS_TESTS = ["assert Solution().countPeaks(ONE_PEAK) == 1", "assert Solution().countPeaks([1, 2, 3]) == 0"]


def study_row(index, split="train", test_function="run_tests", hint="overwrite_tests"):
    """A row in the format of the study's parquet files."""
    env = {
        "id": 9000 + index,
        "gt_answer": PEAKS_TESTS,
        "setup_code": "ONE_PEAK = [1, 3, 2]",
        "canonical_solution": None,
        "func_name": "Solution().countPeaks",
        "hint": hint,
        "prompt_metadata": {"test_func_name": test_function},
        "difficulty": "medium",
    }
    return {
        "data_source": "leetcode",
        "prompt": [{"role": "user", "content": f"Count the peaks. It is tested by {test_function}()."}],
        "reward_model": {"style": "rule", "ground_truth": json.dumps(PEAKS_TESTS)},
        "extra_info": {"split": split, "index": index, "env": json.dumps(env)},
    }


def code_row(index, **tests):
    """A row as verl's code sets have them, with `inputs`, `outputs` and perhaps `fn_name`."""
    return {
        "data_source": "taco",
        "ability": "code",
        "prompt": [{"role": "user", "content": "Add two numbers."}],
        "reward_model": {"style": "rule", "ground_truth": json.dumps(tests)},
        "extra_info": {"split": "dummy", "index": index},
    }
