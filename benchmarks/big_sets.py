"""How soon the service answers with a big problem set, and in how much memory.

The set is made up in TACO's format. By default it is a fifth of the size that the target names:
`--problems 25000` is 2 GB of tests.
"""

import argparse
import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from gradebox import Client
from harness import Figures

_RESPONSE = "```python\nprint(sum(map(int, input().split())))\n```"


def made_up_rows(count: int) -> Iterator[dict[str, object]]:
    """80 kB of tests on average: most rows have 50 short cases, and one in a hundred has 4 MB."""
    numbers = random.Random(0)

    def cases(how_many: int, length: int) -> list[tuple[str, int]]:
        lists = ([numbers.randrange(10**6, 10**7) for _ in range(length)] for _ in range(how_many))
        return [(" ".join(map(str, each)), sum(each)) for each in lists]

    short, long = cases(50, 100), cases(4, 125_000)
    for key in range(count):
        chosen = long if key % 100 == 50 else short
        tests = {
            "inputs": [f"{key} {line}\n" for line, _ in chosen],
            "outputs": [f"{key + total}\n" for _, total in chosen],
        }
        yield {"id": key, "question": "Add the numbers.", "input_output": json.dumps(tests)}


def write_set(path: Path, count: int, kind: str) -> None:
    rows = made_up_rows(count)
    if kind == "parquet":
        import pyarrow.parquet

        schema = pyarrow.schema({"id": "int64", "question": "string", "input_output": "string"})
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            while group := [row for _, row in zip(range(1000), rows, strict=False)]:
                writer.write_table(pyarrow.Table.from_pylist(group, schema))
        return
    with gzip.open(path, "wt", 1) if kind == "gzip" else path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def peak_mb(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def tree_mb(process: psutil.Process) -> float:
    """What the service and all its processes hold now, with shared pages counted once."""
    total = 0
    for each in (process, *process.children(recursive=True)):
        try:
            total += each.memory_full_info().pss
        except psutil.Error:  # a check that has just ended
            continue
    return total / 2**20


def measure(path: Path, count: int, figures: Figures, until_prepared: bool) -> None:
    began = time.perf_counter()
    with path.open("rb") as file:
        while file.read(1 << 22):
            pass
    figures.add("reading the file's bytes, and nothing else", "s", time.perf_counter() - began)
    with (
        tempfile.TemporaryDirectory() as data,
        tempfile.NamedTemporaryFile("r") as log,
        open(log.name, "w") as sink,
    ):
        serve = [sys.executable, "-m", "gradebox_service", "serve", "--port=0", f"--data-dir={data}"]
        began = time.perf_counter()
        with subprocess.Popen([*serve, f"--problems={path}"], stderr=sink) as service:
            process, most = psutil.Process(service.pid), 0.0

            def await_log(pattern: str) -> str:
                nonlocal most
                while not (found := re.findall(pattern, Path(log.name).read_text())):
                    if service.poll() is not None:
                        sys.exit(log.read())
                    most = max(most, tree_mb(process))
                    time.sleep(0.25)
                return str(found[0])

            try:
                with Client(await_log(r"Listening on (\S+)")) as client:
                    grades = client.grade([{"problem_id": count - 1, "response": _RESPONSE}]).grades
                    figures.add(
                        "from the start to a grade for the last problem", "s", time.perf_counter() - began
                    )
                    figures.add("the API's CPU time until then", "s", sum(process.cpu_times()[:2]))
                    keys = random.Random(0).sample(range(count), min(count, 128))
                    grades += client.grade(
                        [{"problem_id": key, "response": _RESPONSE} for key in keys]
                    ).grades
                assert all(grade.correct for grade in grades)
                if until_prepared:
                    await_log("Prepared")
                    figures.add(
                        "from the start until every problem is prepared", "s", time.perf_counter() - began
                    )
                figures.add("the API's peak memory", "MB", peak_mb(process))
                figures.add("all processes' memory, the most seen", "MB", max(most, tree_mb(process)))
            finally:
                service.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=5000)
    parser.add_argument("--format", choices=["jsonl", "gzip", "parquet"], default="jsonl")
    parser.add_argument("--until-prepared", action="store_true", help="also wait for the background pass")
    parser.add_argument("--repeats", type=int, default=1)
    arguments, figures = parser.parse_args(), Figures()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "problems")
        write_set(path, arguments.problems, arguments.format)
        print(f"{arguments.problems} problems in {path.stat().st_size / 1e6:.0f} MB of {arguments.format}")
        for _ in range(arguments.repeats):
            measure(path, arguments.problems, figures, arguments.until_prepared)
    figures.show()


if __name__ == "__main__":
    main()
