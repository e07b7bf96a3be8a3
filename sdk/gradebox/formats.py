"""Rows of published problem sets, in gradebox's own names. `statement` and `starter_code` are for prompts."""

import re
from typing import Any

_DEFINITION = re.compile(r"^def +(\w+) *\((?s:.{0,2000}?)\)[^:\n]*:", re.MULTILINE)


def normalise(row: dict[str, Any]) -> dict[str, Any]:
    """The original's format and gradebox's own need no change."""
    if row.get("tests") or row.get("gt_answer"):
        return row
    if "test_list" in row:
        converted = _mbpp(row)
    elif "test" in row and "completion" in row:
        converted = _leetcode_dataset(row)
    elif "test" in row and "canonical_solution" in row:
        converted = _human_eval(row)
    elif "test" in row:
        converted = {"tests": [_text(row, "test")]}
    else:
        return row
    return {**row, "id": row.get("id", row.get("task_id")), **converted}


def _leetcode_dataset(row: dict[str, Any]) -> dict[str, Any]:
    return {
        "tests": [_text(row, "test")],
        "setup_code": row.get("prompt"),
        "reference_solution": row["completion"],
        "statement": row.get("problem_description"),
    }


def _human_eval(row: dict[str, Any]) -> dict[str, Any]:
    # The prompt has the imports and helpers that both the tests and a solution rely on.
    prompt = _text(row, "prompt")
    return {
        "tests": [_text(row, "test")],
        "setup_code": prompt,
        "reference_solution": prompt + _text(row, "canonical_solution"),
        "statement": "Complete the function below, as its docstring describes.",
        "starter_code": prompt.strip("\n"),
    }


def _mbpp(row: dict[str, Any]) -> dict[str, Any]:
    tests, imports, code = row["test_list"], row.get("test_imports") or [], _text(row, "code")
    if not all(
        isinstance(lines, list) and all(isinstance(line, str) for line in lines) for lines in (tests, imports)
    ):
        raise ValueError("`test_list` and `test_imports` should be lists of strings")
    # MBPP names no entry point: it is the first of the reference's functions that the tests call.
    signatures = {found[1]: found[0] for found in _DEFINITION.finditer(code)}
    entry = next((name for name in re.findall(r"\b(\w+) *\(", "\n".join(tests)) if name in signatures), None)
    return {
        "tests": tests,
        "setup_code": "\n".join([*imports, _text(row, "test_setup_code")]),
        "reference_solution": code or None,
        "entry_point": row.get("entry_point") or entry,
        "statement": row.get("prompt") or row.get("text"),
        "starter_code": signatures.get(entry or ""),
    }


def _text(row: dict[str, Any], field: str) -> str:
    text = row.get(field) or ""
    if not isinstance(text, str):
        raise ValueError(f"`{field}` should be a string")
    return text
