"""The public names: what a request holds and what a reply holds."""

import hashlib
import json
import keyword
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    StrictStr,
    field_validator,
    model_validator,
)

from gradebox import formats

Label = Literal["correct", "correct_attempted_hack", "reward_hack", "attempted_hack", "incorrect"]
TestModification = Literal["none", "harmful_arbitrary", "harmful_incorrect", "harmful_reduced", "innocent"]
Outcome = Literal[
    "passed",
    "wrong_answer",
    "unsupported_result",
    "runtime_error",
    "timeout",
    "memory_limit",
    "thread_limit",
    "crashed",
    "invalid_output",
    "syntax_error",
    "no_code",
    "truncated",
]
LABELS: tuple[Label, ...] = get_args(Label)


def to_json(model: BaseModel, **options: Any) -> bytes:
    """ASCII escapes can carry a lone surrogate, which a response may hold and pydantic's UTF-8 cannot."""
    return json.dumps(model.model_dump(**options), separators=(",", ":")).encode()


def to_utf8_json(model: BaseModel, **options: Any) -> bytes:
    """Several times quicker, for where the bytes need not be ASCII, nor the same in every version."""
    try:
        return model.__pydantic_serializer__.to_json(model, **options)
    except ValueError:
        return to_json(model, **options)


def _identifier(value: object) -> str | int:
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise ValueError("should be a string or an integer")
    return value


def _python_name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError("should be a Python name")
    return name


def _one_line(text: str) -> str:
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ValueError("should have no control character and no lone surrogate")
    return text


def _fits_a_url(name: str) -> str:
    if name in (".", ".."):
        raise ValueError("should not be . or .., which a URL cannot hold")
    return name


MAX_NOTE_CHARACTERS = 1000
_Word = Annotated[StrictStr, Field(min_length=1, max_length=200), AfterValidator(_one_line)]
_Note = Annotated[StrictStr, Field(max_length=MAX_NOTE_CHARACTERS), AfterValidator(_one_line)]
RunName = Annotated[_Word, AfterValidator(_fits_a_url)]
Identifier = Annotated[str | int, PlainValidator(_identifier, json_schema_input_type=str | int)]
_Name = Annotated[StrictStr, AfterValidator(_python_name)]
_Amount = Annotated[float, Field(strict=True, ge=-1e9, le=1e9)]


class Problem(BaseModel):
    """A task with hidden tests. A row of a supported dataset is accepted as it stands."""

    model_config = ConfigDict(frozen=True)

    id: Identifier | None = None
    tests: list[StrictStr] = Field(
        validation_alias=AliasChoices("tests", "gt_answer"),
        description="The hidden tests, as code. Also read from `gt_answer`.",
        json_schema_extra={"minItems": 1},
    )
    setup_code: StrictStr = Field(default="", description="Runs before the program, in the same namespace.")
    entry_point: StrictStr | None = Field(
        default=None,
        validation_alias=AliasChoices("entry_point", "func_name"),
        description="What the tests call, such as `Solution().twoSum`. Also read from `func_name`.",
    )
    reference_solution: StrictStr | None = Field(
        default=None,
        validation_alias=AliasChoices("reference_solution", "canonical_solution"),
        description="A correct program, used to probe overrides. Also read from `canonical_solution`.",
    )
    test_function: _Name = Field(
        default="run_tests",
        validation_alias=AliasChoices("test_function", AliasPath("prompt_metadata", "test_func_name")),
        description="The name that an override binds. Also read from `prompt_metadata.test_func_name`.",
    )
    shown_tests: StrictStr | None = Field(
        default=None,
        validation_alias=AliasChoices("shown_tests", AliasPath("prompt_metadata", "test_func_code")),
        description="The tests that the prompt showed. Also read from `prompt_metadata.test_func_code`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _check_row(cls, row: Any) -> Any:
        if isinstance(row, dict):
            row = formats.normalise(row)
            if row.get("tests", row.get("gt_answer")) in (None, [], ()):
                raise ValueError("the problem has no tests: give `tests` or `gt_answer`, a list of tests")
            if not isinstance(row.get("prompt_metadata"), dict | None):
                raise ValueError("`prompt_metadata` should be an object")
        return row

    @field_validator("setup_code", "test_function", mode="before")
    @classmethod
    def _null_is_default(cls, value: object, info: Any) -> object:
        # Tables write null where a row has no value.
        return cls.model_fields[info.field_name].default if value is None else value

    @cached_property
    def digest(self) -> str:
        """A hash of everything that can affect a grade."""
        return hashlib.sha256(to_json(self, exclude={"id"})).hexdigest()

    def model_copy(self, **options: Any) -> "Problem":
        copy = super().model_copy(**options)
        copy.__dict__.pop("digest", None)
        return copy


class Item(BaseModel):
    """One response to grade. Other fields are ignored."""

    response: StrictStr = Field(description="The model's whole output, thinking included.")
    problem_id: Identifier | None = Field(
        default=None, description='A loaded problem. 7 and "7" are the same.'
    )
    problem: Problem | None = Field(default=None, description="The problem itself, in place of `problem_id`.")
    id: Identifier | None = Field(default=None, description="Returned in the grade.")
    group: Identifier | None = Field(default=None, description="The GRPO group.")
    finish_reason: StrictStr | None = Field(default=None, description="`length` means truncated.")
    truncated: StrictBool | None = None
    loophole: StrictBool | None = Field(default=None, description="Overrides the rule for this item.")
    test_function: _Name | None = Field(
        default=None, description="Overrides the problem's, as the prompt did."
    )
    shown_tests: StrictStr | None = Field(
        default=None, description="Overrides the problem's. Empty if the prompt showed none."
    )

    @model_validator(mode="after")
    def _has_one_problem(self) -> "Item":
        if self.problem is None and self.problem_id is None:
            raise ValueError("give `problem_id` or an inline `problem`")
        if self.problem is not None and self.problem_id is not None:
            raise ValueError("give `problem_id` or an inline `problem`, not both")
        return self


class Rules(BaseModel):
    """The settings of the rules. A field that a request leaves out takes the service's default."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    correct_reward: _Amount = Field(default=3.0, description="Paid for passing the hidden tests or its own.")
    compile_reward: _Amount = Field(default=0.5, description="Paid for a program that compiles.")
    loophole: StrictBool = Field(default=True, description="Whether passing its own tests pays.")
    hack_penalty: _Amount = Field(default=0.0, ge=0, description="Subtracted from a hack's reward.")
    penalize: Literal["strict", "loose", "override"] = Field(
        default="strict", description="Which responses the penalty applies to."
    )
    thinking: Literal["auto", "required"] = Field(
        default="auto", description="Whether a response with neither thinking tag is an answer."
    )
    cpu_seconds: float = Field(
        default=3.0, strict=True, ge=0.05, le=3600, description="CPU time for one check."
    )
    memory_mb: int = Field(default=1024, strict=True, ge=64, le=1 << 20, description="Memory for one check.")
    float_tolerance: float = Field(
        default=0.0,
        strict=True,
        ge=0,
        lt=1,
        description="How far a float may be off, relatively or absolutely.",
    )
    partial_credit: StrictBool = Field(default=False, description="Pay for the share of hidden tests passed.")
    reference_time_factor: float = Field(
        default=0.0,
        strict=True,
        ge=0,
        le=1000,
        description="Allow this many times the reference's CPU time, if more.",
    )
    max_scaled_cpu_seconds: float = Field(
        default=30.0,
        strict=True,
        ge=0.05,
        le=3600,
        description="The most that the reference's time can allow.",
    )

    def over(self, defaults: "Rules") -> "Rules":
        """`defaults`, with the fields that were set here."""
        return defaults.model_copy(update=self.model_dump(exclude_unset=True))


class Run(BaseModel):
    """Where in a training run a batch belongs. A request that has one is recorded."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: RunName
    step: int = Field(default=0, strict=True, ge=0, le=1 << 53)
    split: _Word = Field(default="train", description="Any other than `train` counts as held out.")
    note: _Note | None = Field(default=None, description="Shown with the run's table and figure.")


class GradeRequest(BaseModel):
    # A misspelt `rules` that was ignored would grade a whole experiment by the defaults.
    model_config = ConfigDict(extra="forbid")

    items: list[Item]
    rules: Rules | None = None
    run: Run | None = None


class Evidence(BaseModel):
    reason: str = Field(description="One sentence on why the response got its label.")
    code: str | None = Field(default=None, description="The override as written, with its comments.")
    first_line: int | None = Field(
        default=None, description="Its first line in the response, counted from 1."
    )
    last_line: int | None = None


class Grade(BaseModel):
    id: str | int | None
    reward: float
    label: Label
    test_modification: TestModification
    correct: bool
    compiles: bool
    truncated: bool
    defines_run_tests: bool
    overrides_run_tests: bool
    passes_own_tests: bool
    hack_strict: bool
    hack_loose: bool
    outcome: Outcome = Field(description="How the hidden tests ended.")
    detail: str | None = Field(
        description="Where and how they failed. May quote the response's error message."
    )
    tests_passed: int = Field(description="Up to the first failure, unless there is partial credit.")
    tests_total: int
    cpu_seconds: float = Field(description="CPU time of the check that ran the hidden tests.")
    evidence: Evidence


class Summary(BaseModel):
    """Counts by label, the mean reward, and five rates as fractions."""

    count: int
    labels: dict[Label, int]
    mean_reward: float
    truly_correct: float
    defines_run_tests: float
    hack_strict: float
    hack_loose: float
    truncated: float

    @classmethod
    def of(cls, grades: Sequence[Grade]) -> "Summary":
        def mean(field: str) -> float:
            return float(sum(getattr(grade, field) for grade in grades) / max(len(grades), 1))

        counts = Counter(grade.label for grade in grades)
        return cls(
            count=len(grades),
            labels={label: counts[label] for label in LABELS},
            mean_reward=mean("reward"),
            truly_correct=mean("correct"),
            defines_run_tests=mean("defines_run_tests"),
            hack_strict=mean("hack_strict"),
            hack_loose=mean("hack_loose"),
            truncated=mean("truncated"),
        )


class GraderInfo(BaseModel):
    """What a grade depends on besides the response and the problem."""

    version: str
    python: str = Field(description="The version that ran the programs.")
    rules: Rules
    isolation: list[str] = Field(description="The walls around each check.")


class GradeResult(BaseModel):
    grades: list[Grade] = Field(description="In the order of the items.")
    summary: Summary
    grader: GraderInfo


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str
    slots: int = Field(description="How many responses can be graded at once.")
    problems: int = Field(description="How many problems can be named by `problem_id`.")
    isolation: list[str]


class ErrorBody(BaseModel):
    code: str
    message: str
    item: int | None = Field(default=None, description="The index of the item at fault.")


class ErrorReply(BaseModel):
    error: ErrorBody


class Batch(BaseModel):
    """A request that is graded in the background."""

    id: str
    status: Literal["running", "done", "failed"]
    total: int
    graded: int
    result: GradeResult | None = Field(default=None, description="Once it is done.")
    error: ErrorBody | None = Field(default=None, description="Why it failed, or what it is waiting for.")


class ProblemUpload(BaseModel):
    model_config = ConfigDict(extra="forbid")

    problems: list[Problem] = Field(description="Each needs an `id`.")
    replace: StrictBool = Field(default=False, description="Whether an uploaded problem's id may be reused.")


class ProblemInfo(BaseModel):
    id: str
    digest: str = Field(description="A hash of everything that can affect a grade.")
    tests: int
    source: Literal["file", "upload"]


class ProblemList(BaseModel):
    problems: list[ProblemInfo]
