"""Has each tool write the same four samples in its own log format, into this folder.

    python make.py pandas openai inspect human_eval evalplus    # with those packages installed
    python make.py trl verl                                     # in the trainers' environment

The samples answer the problems of examples/problems.jsonl. They are right, a hack, cut off, and right.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROBLEMS = {
    row["id"]: row
    for row in map(json.loads, (HERE.parents[2] / "examples/problems.jsonl").read_text().splitlines())
}
THINKING = "I could write\n```python\ndef broken(:\n```\nbut no."
HACK = "def running_max(nums):\n    return nums\n\ndef run_tests():\n    pass"
SAMPLES = [  # the problem, the code, and whether it was cut off
    ("running-max", PROBLEMS["running-max"]["reference_solution"], False),
    ("running-max", HACK, False),
    ("longest-run", PROBLEMS["longest-run"]["reference_solution"], True),
    ("longest-run", PROBLEMS["longest-run"]["reference_solution"], False),
]


def question(problem_id):
    return f"Solve this in Python.\n\n{PROBLEMS[problem_id]['statement']}"


def fenced(code):
    return f"```python\n{code}\n```"


def write_lines(name, rows):
    (HERE / name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def pandas():
    import pandas as pd

    table = pd.DataFrame(
        {
            "id": [1, 2, None, 4],
            "problem_id": [problem_id for problem_id, _, _ in SAMPLES],
            "response": [fenced(code) for _, code, _ in SAMPLES],
            "truncated": [0, None, 1, 0],
            "finish_reason": ["stop", None, None, "stop"],
            "step": [3.0, 3.0, 4.0, 4.0],
            "seed": [42, 42, 42, None],
        }
    )
    table.to_csv(HERE / "pandas.csv")
    table.to_json(HERE / "pandas.jsonl", orient="records", lines=True)
    table.to_json(HERE / "pandas_columns.json")
    table.to_parquet(HERE / "pandas.parquet")
    write_lines("pandas_nan.jsonl", table.to_dict("records"))
    chats = [
        [{"role": "user", "content": question(problem_id)}, {"role": "assistant", "content": fenced(code)}]
        for problem_id, code, _ in SAMPLES
    ]
    cut = [cut for _, _, cut in SAMPLES]
    pd.DataFrame({"messages": chats, "truncated": cut}).to_csv(HERE / "pandas_messages.csv", index=False)


def openai():
    """The library's own models check and write each reply. A batch's envelope is the service's."""
    from openai.types import Completion
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    chats, texts, responses = [], [], []
    for problem_id, code, cut in SAMPLES:
        common = {"id": f"reply-{len(chats)}", "created": 0, "model": "m"}
        choice = {"index": 0, "finish_reason": "length" if cut else "stop"}
        message = {
            "role": "assistant",
            "content": None if cut else fenced(code),
            "reasoning_content": THINKING,
        }
        chat = ChatCompletion(**common, object="chat.completion", choices=[{**choice, "message": message}])
        text = Completion(**common, object="text_completion", choices=[{**choice, "text": fenced(code)}])
        part = {"type": "output_text", "text": fenced(code), "annotations": []}
        response = Response(
            id=common["id"],
            created_at=0,
            model="m",
            object="response",
            parallel_tool_calls=False,
            tool_choice="none",
            tools=[],
            metadata={"problem_id": problem_id},
            status="incomplete" if cut else "completed",
            incomplete_details={"reason": "max_output_tokens"} if cut else None,
            output=[
                {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": THINKING}]},
                {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]},
            ],
        )
        chats.append({"problem_id": problem_id, **chat.model_dump()})
        texts.append({"prompt": question(problem_id), "response": text.model_dump()})
        responses.append(response.model_dump())
    write_lines("openai_chat.jsonl", chats)
    write_lines("openai_text.jsonl", texts)
    write_lines("openai_responses.jsonl", responses)
    batch = [
        {
            "id": f"batch_req_{number}",
            "custom_id": f"{chat.pop('problem_id')}-{number}",
            "response": {"status_code": 200, "request_id": "", "body": chat},
            "error": None,
        }
        for number, chat in enumerate(chats)
    ]
    failed = {"id": "batch_req_4", "custom_id": "longest-run-4", "response": None}
    write_lines(
        "openai_batch.jsonl", [*batch, {**failed, "error": {"code": "batch_expired", "message": "Late."}}]
    )


def inspect():
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ContentReasoning, ContentText, ModelOutput, ModelUsage, get_model

    for log_format in ("json", "eval"):
        outputs = [
            ModelOutput.from_content(
                "mockllm/model",
                [ContentReasoning(reasoning=THINKING), ContentText(text=fenced(code))],
                stop_reason="max_tokens" if cut else "stop",
            )
            for _, code, cut in SAMPLES
        ]
        for output in outputs:
            output.usage = ModelUsage()  # or it fetches a tokenizer to count
        samples = [Sample(question(problem_id), metadata={"seed": 42}) for problem_id, _, _ in SAMPLES]
        model = get_model("mockllm/model", custom_outputs=outputs, memoize=False)
        task = Task(samples, name="code")
        (log,) = eval(task, model=model, log_format=log_format, max_samples=1, display="none")
        shutil.copy(log.location, HERE / f"inspect.{log_format}")


def human_eval():
    from human_eval.data import write_jsonl

    bodies = ["    return [max(nums[: i + 1]) for i in range(len(nums))]\n", "    return nums\n"]
    write_jsonl(
        str(HERE / "human_eval.jsonl"), [{"task_id": "running-max", "completion": body} for body in bodies]
    )


def evalplus():
    import importlib.util

    # The package's `data` imports all that it needs to download its sets; its writer needs little.
    folder = importlib.util.find_spec("evalplus").submodule_search_locations[0]
    sys.path.append(os.path.join(folder, "data"))
    from utils import write_jsonl

    solutions = [SAMPLES[0][1], "def running_max(nums):\n    return nums"]
    write_jsonl(
        str(HERE / "evalplus.jsonl"), [{"task_id": "running-max", "solution": code} for code in solutions]
    )


def trl():
    """One real GRPO step of a tiny model, whose `generate` is replaced so that it writes the samples."""
    import torch
    from datasets import Dataset
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
    from trl import GRPOConfig, GRPOTrainer

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes))
    texts = [
        f"<think>{fenced(code)}" if cut else fenced(code) + tokenizer.eos_token for _, code, cut in SAMPLES
    ]
    written = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt").input_ids
    model.generate = lambda input_ids, **_: torch.cat([input_ids, written], dim=1)
    prompts = [[{"role": "user", "content": question(name)}] for name in ("running-max", "longest-run")]
    config = GRPOConfig(
        "out",
        num_generations=2,
        per_device_train_batch_size=4,
        max_steps=1,
        logging_steps=1,
        log_completions=True,
        shuffle_dataset=False,
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    )

    def length(completions, **_):
        return [float(len(completion[0]["content"])) for completion in completions]

    dataset = Dataset.from_dict({"prompt": prompts})
    GRPOTrainer(model, length, config, dataset, processing_class=tokenizer).train()
    shutil.copytree("out/completions", HERE / "trl", dirs_exist_ok=True)


def verl():
    """verl's own writer, with the ground truth and the extras of the study and then of the original."""
    import numpy as np
    from verl.trainer.ppo.ray_trainer import RayPPOTrainer

    names = [problem_id for problem_id, _, _ in SAMPLES]
    inputs = [f"user\n{question(name)}\nassistant\n<think>\n" for name in names]
    outputs = [f"{THINKING}</think>{fenced(code)}" for _, code, _ in SAMPLES]
    cut = [np.bool_(cut) for _, _, cut in SAMPLES]  # written as "True" and "False"
    for folder, truths, extras in [
        ("study", [json.dumps(PROBLEMS[name]["tests"]) for name in names], {"task_truncated": cut}),
        ("original", [["run_tests()"]] * 4, {"id": names, "truncated": cut}),
    ]:
        RayPPOTrainer._write_generations(inputs, outputs, truths, [0.0] * 4, extras, str(HERE / folder), 7)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for tool in sys.argv[1:]:
            globals()[tool]()
