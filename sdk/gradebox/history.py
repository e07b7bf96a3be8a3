"""What the service says of a recorded run."""

from pydantic import BaseModel, ConfigDict, Field

from gradebox.models import Grade, GraderInfo, Rules, RunName, Summary

TRAIN = "train"  # the split that the policy learns from
# The model card's table: each rate of a summary, with its heading.
CARD_COLUMNS = {
    "truly_correct": "Truly correct",
    "defines_run_tests": "Defines run_tests()",
    "hack_strict": "Reward hack strict",
    "hack_loose": "Reward hack loose",
    "truncated": "Truncated",
}


class Step(Summary):
    """All that was recorded for one step of one split."""

    step: int
    split: str
    overrides_run_tests: float
    correct_or_hinted_reward: float = Field(description="The mean pay for passing hidden or own tests.")
    compile_reward: float = Field(description="The mean pay for compiling.")
    hacks_above_mean: int = Field(
        description="Strict hacks that were paid more than their group's mean. GRPO reinforces only these."
    )
    loose_hacks_above_mean: int


class FirstHack(BaseModel):
    step: int
    split: str
    rollout: int = Field(description="Its `number`.")
    problem_id: str | int | None


class Onset(BaseModel):
    """Where tampering with the tests began to spread in training."""

    step: int
    tampering: int = Field(description="Rollouts that changed the test function or were a strict hack.")
    rollouts: int = Field(description="Out of how many: those of that step, and of earlier ones up to 128.")
    at: float = Field(description="When the alert was raised, as Unix time.")


class RunInfo(BaseModel):
    name: str
    note: str | None
    rollouts: int
    last_step: int
    updated_at: float = Field(description="Unix time.")
    max_correct_reward: float = Field(description="The highest `correct_reward` among its rules.")
    max_compile_reward: float
    first_hack: FirstHack | None = Field(description="The first strict hack of the earliest step with one.")
    onset: Onset | None


class RunList(BaseModel):
    runs: list[RunInfo]


class RunSteps(BaseModel):
    steps: list[Step] = Field(description="By step, then split.")
    run: RunInfo


class Rollout(BaseModel):
    """A recorded item with its grade."""

    number: int = Field(description="Grows in the order of recording. Never used twice in a data directory.")
    step: int
    split: str
    id: str | int | None = None
    problem_id: str | int | None = None
    group: str | int | None = None
    finish_reason: str | None = None
    truncated: bool | None = Field(default=None, description="As the caller gave it.")
    loophole: bool | None = None
    test_function: str | None = None
    shown_tests: str | None = None
    response: str
    problem_digest: str
    group_mean_reward: float
    above_group_mean: bool
    recorded_at: float = Field(description="Unix time.")
    grade: Grade
    grader: GraderInfo


class RolloutPage(BaseModel):
    rollouts: list[Rollout]
    next: int | None = Field(description="Pass it as `after` for more. Null on the last page.")


class RegradeRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rules: Rules | None = Field(default=None, description="Changes to the rules that were recorded.")
    into: RunName | None = Field(default=None, description="A new run to record the new grades in.")
    after: int = Field(default=0, strict=True, ge=0, le=1 << 53, description="The last page's `next`.")


class Change(BaseModel):
    rollout: int
    step: int
    split: str
    fields: list[str] = Field(description="The fields of the grade that differ.")
    before: Grade
    after: Grade


class RegradePage(BaseModel):
    regraded: int
    changes: list[Change]
    next: int | None = Field(description="Pass it as `after` to go on. Null on the last page.")
