"""What shared checks buy: one slot's time for quick rollouts without them, over its time with."""

from contextlib import closing

import baseline
from gradebox import read_items, read_problems
from gradebox_worker.examine.examiner import Examiner
from gradebox_worker.rules.findings import CheckRules, Submission
from gradebox_worker.sandbox.confinement import find_confinement
from gradebox_worker.sandbox.local import LocalSandbox
from harness import STEP, Figures, options, problem_files, seconds_for


def main() -> None:
    arguments = options(__doc__, repeats=5).parse_args()
    problems = read_problems(*problem_files(arguments))
    items = read_items(arguments.data / "rollouts.jsonl.gz")
    figures = Figures()
    with closing(Examiner(LocalSandbox(find_confinement()))) as examiner:
        for repeat in range(arguments.repeats):
            seconds = {True: 0.0, False: 0.0}
            for item in items[repeat * STEP :][:STEP]:
                problem = examiner.prepare(problems[str(item.problem_id)].model_dump())
                for shares in seconds:
                    rules = CheckRules(3.0, 1024, item.loophole is not False, share_checks=shares)
                    submission = Submission(baseline.program_of(item), rules)
                    seconds[shares] += min(seconds_for(examiner.examine, problem, submission) for _ in "ab")
            figures.add("without shared checks / with", "x", seconds[False] / seconds[True])
    figures.show()


if __name__ == "__main__":
    main()
