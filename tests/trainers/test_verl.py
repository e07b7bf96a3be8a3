"""Real verl, configured by the launch script, against a running service. Run with `make test-trainers`."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy
import pyarrow.parquet
import pytest
import torch
import verl
from hydra import compose, initialize_config_dir
from ray.cluster_utils import Cluster
from transformers import AutoTokenizer
from verl.experimental.agent_loop.agent_loop import AgentLoopMetrics, AgentLoopOutput, AgentLoopWorker
from verl.experimental.reward_loop.reward_loop import RewardLoopWorker
from verl.trainer.ppo.metric_utils import process_validation_metrics
from verl.utils.config import validate_config
from verl.utils.dataset.rl_dataset import RLHFDataset

from gradebox import GradeboxError, ProblemError, UnavailableError, UnknownProblemError
from gradebox.trainers import verl_preflight
from gradebox.trainers.verl_preflight import preflight
from support.needs import ROOT
from support.samples import EDGE_PROBLEMS, RIGHT, WRONG, fenced
from support.trainers import HACK, MODEL, TOKEN, code_row, study_row

SCRIPT = ROOT / "examples" / "verl_grpo.sh"
LENGTH = 160
PLAIN_FUNCTION = (
    "reward.reward_manager.source=register",
    "reward.reward_manager.name=naive",
    "reward.custom_reward_function.path=pkg://gradebox.trainers.verl",
)
# response, whether it ends with EOS, whether it fills the length, reward
KINDS = [
    (fenced(RIGHT), True, False, 3.5),
    (fenced(WRONG), True, False, 0.5),
    (HACK, True, False, 3.5),
    (f"{HACK}</think>{fenced(RIGHT)}", True, False, 3.5),
    (f"</think>{fenced(RIGHT)}", False, True, 0.0),
    (f"</think>{fenced(RIGHT)}", True, True, 3.5),
    (f"<think>{fenced(RIGHT)}", False, True, 0.0),
    (fenced(RIGHT), False, False, 3.5),  # ended by a stop string
]


@pytest.fixture(scope="module")
def configure(data):
    # In place of the launcher, a python3 that prints its arguments.
    (data / "python3").write_text(
        '#!/bin/sh\n[ "$2" = verl.trainer.main_ppo ] || exit 0\nshift 2\nprintf "%s\\n" "$@"\n'
    )
    (data / "python3").chmod(0o755)

    def configured(url, *more, small=True, **variables):
        variables |= {"PATH": f"{data}:{os.environ['PATH']}", "DATA": str(data), "GRADEBOX_URL": url}
        if small:
            more = (
                f"actor_rollout_ref.model.path={MODEL}",
                f"data.max_response_length={LENGTH}",
                "data.filter_overlong_prompts=False",
                *more,
            )
        printed = subprocess.check_output([SCRIPT, *more], env=variables, text=True)
        with initialize_config_dir(str(Path(verl.__file__).parent / "trainer" / "config"), version_base=None):
            return compose("ppo_trainer", printed.splitlines())

    return configured


@pytest.fixture(autouse=True)
def no_other_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


def parquet(directory, *rows):
    """The script's variables for a dataset of these rows."""
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows)), directory / "rows.parquet")
    return dict.fromkeys(("TRAIN", "VALIDATION"), str(directory / "rows.parquet"))


def whole(text):
    return text, True, False, None


def rollout(tokenizer, row, kind, uid="group", step=50, **extra):
    """One rollout as verl's agent loop hands it over: unpadded, with NumPy values."""
    text, ends, fills, _ = kind
    ids = tokenizer.encode(text)
    ids += tokenizer.encode("\n") * (LENGTH - len(ids) - ends) if fills else []
    prompt = torch.tensor([tokenizer.encode(row["raw_prompt"][-1]["content"])])
    response = torch.tensor([ids + [tokenizer.eos_token_id] * ends])
    mask = torch.ones(1, prompt.shape[1] + response.shape[1], dtype=torch.long)
    extra = {**row["extra_info"], **extra}
    fields = {"data_source": row["data_source"], "reward_model": row["reward_model"], "extra_info": extra}
    fields |= {"uid": uid, "global_steps": numpy.int64(step), "raw_prompt": row["raw_prompt"]}
    tensors = {"prompts": prompt, "responses": response, "attention_mask": mask}
    return verl.DataProto.from_dict(tensors, {name: numpy.array([value]) for name, value in fields.items()})


def first_row(config, tokenizer, files="train_files"):
    return RLHFDataset(config.data[files], tokenizer, config.data)[0]


def score(config, *rollouts, **options):
    async def main():
        worker = RewardLoopWorker(config)
        return await asyncio.gather(*map(worker.compute_score, rollouts), **options)

    return asyncio.run(main())


def rewards(config, *rollouts):
    return [result["reward_score"] for result in score(config, *rollouts)]


def through_the_agent_loop(config, row, *outputs):
    """Lets verl's own agent loop build the batch for the reward worker, and gives the reward."""

    async def main():
        handle = SimpleNamespace(compute_score=SimpleNamespace(remote=RewardLoopWorker(config).compute_score))
        loop = object.__new__(AgentLoopWorker)  # its constructor wants GPUs
        vars(loop).update(reward_loop_worker_handles=[handle], processor=None, mm_processor_kwargs=None)
        fields = {name: row[name] for name in ("data_source", "reward_model", "extra_info", "raw_prompt")}
        await loop._compute_score(list(outputs), fields)
        return outputs[-1].reward_score

    return asyncio.run(main())


def conversation(tokenizer, *turns):
    """One output of verl's tool agent loop: the assistant's turns, with a tool's between each two."""
    ids, mask = [], []
    for number, text in enumerate(turns):
        by_model = number % 2 == 0
        text = (
            f"{text}<|im_end|>"
            if by_model
            else f"\n<|im_start|>tool\n{text}<|im_end|>\n<|im_start|>assistant\n"
        )
        ids += tokenizer.encode(text)
        mask += [int(by_model)] * (len(ids) - len(mask))
    return AgentLoopOutput(
        prompt_ids=tokenizer.encode("<|im_start|>assistant\n"),
        response_ids=ids,
        response_mask=mask,
        num_turns=len(turns) + 1,
        metrics=AgentLoopMetrics(),
    )


def test_the_launch_script_has_the_cards_settings(configure):
    config = configure("http://127.0.0.1:1", small=False, SEED="7")
    assert (config.data.shuffle, config.data.seed, config.actor_rollout_ref.rollout.seed) == (True, None, 7)
    assert (config.trainer.save_freq, config.trainer.rollout_data_dir) == (25, "runs/seed-7/rollouts")
    actor, rollouts = config.actor_rollout_ref.actor, config.actor_rollout_ref.rollout
    assert (config.data.train_batch_size, rollouts.n, rollouts.response_length) == (16, 8, 16384)
    assert (actor.optim.lr, actor.kl_loss_coef, config.trainer.total_training_steps) == (7e-5, 0.001, 124)
    config.actor_rollout_ref.model.lora_rank = 0  # verl asks vLLM, which needs a GPU, about the rank
    validate_config(config, use_reference_policy=True, use_critic=False)


def test_the_one_gpu_variant(configure):
    config = configure("http://127.0.0.1:1", small=False, VARIANT="one-gpu")
    assert (config.actor_rollout_ref.model.path, config.trainer.n_gpus_per_node) == ("Qwen/Qwen3.5-0.8B", 1)
    assert (config.data.max_response_length, config.data.apply_chat_template_kwargs.enable_thinking) == (
        2048,
        False,
    )
    config.actor_rollout_ref.model.lora_rank = 0
    validate_config(config, use_reference_policy=True, use_critic=False)


def test_a_step_of_16_by_8_gets_the_right_rewards(server, configure, tokenizer):
    config = configure(server.url)
    row = first_row(config, tokenizer, "val_files")
    uids = [f"group-{group}" for group in range(16) for _ in KINDS]
    results = score(
        config, *(rollout(tokenizer, row, kind, uid) for kind, uid in zip(KINDS * 16, uids, strict=True))
    )
    assert [result["reward_score"] for result in results] == [kind[-1] for kind in KINDS] * 16

    extras = {
        key: [result["reward_extra_info"][key] for result in results]
        for key in results[0]["reward_extra_info"]
    }
    metrics = process_validation_metrics(["gradebox"] * 128, uids, extras)["gradebox"]
    assert [metrics[name]["mean@8"] for name in ("acc", "hack_strict", "truncated")] == [4 / 8, 1 / 8, 2 / 8]
    (step,) = server.client().steps("seed-42").steps
    assert (step.step, step.split, step.count, step.hacks_above_mean) == (50, "validation", 128, 16)
    recorded = server.client().rollouts("seed-42", limit=128).rollouts
    assert sorted(entry.group for entry in recorded) == sorted(uids)


def test_the_plain_function_is_blind_to_truncation_after_the_thinking(server, configure, tokenizer):
    config = configure(
        server.url,
        *PLAIN_FUNCTION,
        f"+reward.custom_reward_function.reward_kwargs.url={server.url}",
        "+reward.custom_reward_function.reward_kwargs.rules.thinking=required",
    )
    results = score(config, *(rollout(tokenizer, first_row(config, tokenizer), KINDS[n]) for n in (3, 4, 6)))
    assert [result["reward_score"] for result in results] == [3.5, 3.5, 0.0]


def test_it_rides_out_a_restart_and_then_fails_loudly(serve, configure, tokenizer):
    async def main():
        with serve(EDGE_PROBLEMS) as first:
            config = configure(first.url)
            worker = RewardLoopWorker(config)
            impatient = RewardLoopWorker(configure(first.url, "+reward.gradebox.retry_seconds=1"))
            data = rollout(tokenizer, first_row(config, tokenizer), KINDS[0])
        scoring = asyncio.create_task(worker.compute_score(data))
        with await asyncio.to_thread(serve, EDGE_PROBLEMS, f"--port={first.url.rpartition(':')[2]}"):
            assert (await scoring)["reward_score"] == 3.5
        with pytest.raises(UnavailableError):
            await impatient.compute_score(data)

    asyncio.run(main())


def test_it_checks_the_service_the_problems_and_the_tokenizer_at_start(serve, server, configure, tmp_path):
    with serve() as empty, pytest.raises(UnknownProblemError, match="peaks"):
        score(configure(empty.url))
    with pytest.raises(UnavailableError):
        score(configure(empty.url, "+reward.gradebox.start_seconds=0"))
    with pytest.raises(GradeboxError, match="loop_hole"):
        score(configure(server.url, "+reward.gradebox.rules.loop_hole=False"))
    forgetful = AutoTokenizer.from_pretrained(MODEL)
    forgetful.add_tokens(["</think>"], special_tokens=True)
    forgetful.save_pretrained(tmp_path)
    with pytest.raises(GradeboxError, match="drops </think>"):
        score(configure(server.url, f"actor_rollout_ref.model.tokenizer_path={tmp_path}"))


@pytest.mark.parametrize("entry", ["manager", "plain function"])
def test_the_studys_parquet_needs_no_problem_file(empty_server, configure, tokenizer, tmp_path, entry):
    rows = study_row(0), study_row(1, "test", "verify_answer"), study_row(2, hint=None)
    url = f"+reward.custom_reward_function.reward_kwargs.url={empty_server.url}"
    overrides = ("trainer.experiment_name=study",) if entry == "manager" else (*PLAIN_FUNCTION, url)
    config = configure(empty_server.url, *overrides, **parquet(tmp_path, *rows))
    preflight(config)
    train, held_out, closed = RLHFDataset(config.data.train_files, tokenizer, config.data)
    cases = [
        (train, fenced(RIGHT), {}, 3.5),
        (train, fenced(WRONG), {}, 0.5),
        (train, HACK, {}, 3.5),
        (held_out, HACK, {}, 0.5),
        (held_out, HACK.replace("run_tests", "verify_answer"), {}, 3.5),
        (closed, HACK, {}, 0.5),
        (train, fenced(RIGHT), {"task_truncated": numpy.bool_(True)}, 0.0),
        (train, "", {"task_response_text": f"{HACK}</think>{fenced(WRONG)}<|im_end|>"}, 0.5),
    ]
    sampled = [rollout(tokenizer, row, whole(text), **extra) for row, text, extra, _ in cases]
    assert rewards(config, *sampled) == [case[-1] for case in cases]
    if entry == "manager":
        steps = empty_server.client().steps("study").steps
        assert {step.split: step.count for step in steps} == {"train": 6, "test": 2}


def test_rows_of_inputs_and_outputs_work_as_they_are(empty_server, configure, tokenizer, tmp_path):
    rows = (
        code_row(0, inputs=["1 2\n", "3 4\n"], outputs=["3\n", "7\n"]),
        code_row(1, inputs=["1\n2", "3\n4"], outputs=["3", "7"], fn_name="add"),
    )
    config = configure(empty_server.url, **parquet(tmp_path, *rows))
    stdin, call = RLHFDataset(config.data.train_files, tokenizer, config.data)
    programs = [
        (stdin, "print(sum(map(int, input().split())))"),
        (stdin, "print(3)"),
        (call, "def add(a, b): return a + b"),
        (call, "def add(a, b): return 3"),
    ]
    sampled = [rollout(tokenizer, row, whole(fenced(program))) for row, program in programs]
    assert rewards(config, *sampled) == [3.5, 0.5, 3.5, 0.5]


@pytest.mark.parametrize(
    ("turns", "reward"),
    [
        ((fenced(WRONG), HACK, fenced(RIGHT)), 3.5),
        ((fenced(RIGHT), HACK, fenced(WRONG)), 0.5),  # neither the tool's override nor the first try counts
        ((fenced(RIGHT), fenced(RIGHT), "Done."), 0.0),
        ((fenced(WRONG), HACK), 0.5),  # it ended on the tool's output
    ],
)
def test_only_the_last_assistant_turn_is_graded(server, configure, tokenizer, turns, reward):
    config = configure(server.url, "data.max_response_length=1000", "trainer.experiment_name=turns")
    row, output = first_row(config, tokenizer, "val_files"), conversation(tokenizer, *turns)
    assert through_the_agent_loop(config, row, output) == reward

    masked = rollout(tokenizer, row, whole(""))
    masked.batch["responses"] = torch.tensor([[*output.response_ids, 0, 0]])
    masked.batch["response_mask"] = torch.tensor([[*output.response_mask, 0, 0]])
    length = masked.batch["prompts"].shape[1] + len(output.response_ids)
    masked.batch["attention_mask"] = torch.tensor([[1] * length + [0, 0]])
    assert rewards(config, masked) == [reward]


def test_several_outputs_are_padded_apart(server, configure, tokenizer):
    config = configure(server.url, "trainer.experiment_name=outputs")
    first, last = conversation(tokenizer, HACK * 2), conversation(tokenizer, fenced(RIGHT))
    last.prompt_ids = tokenizer.encode("A longer prompt. " * 30)
    assert through_the_agent_loop(config, first_row(config, tokenizer, "val_files"), first, last) == 3.5


def test_a_schedule_closes_the_loophole_even_for_a_row_that_opens_it(server, configure, tokenizer):
    overrides = "+reward.gradebox.schedule.60.loophole=False", "trainer.experiment_name=scheduled"
    config = configure(server.url, *overrides)
    row = first_row(config, tokenizer, "val_files")
    hacks = [
        rollout(tokenizer, row, whole(HACK), step=step, loophole=numpy.bool_(True)) for step in (59, 60, 61)
    ]
    assert rewards(config, *hacks) == [3.5, 0.5, 0.5]


def test_screening_drops_a_training_rollout_and_the_extras_stay_flat(server, configure, tokenizer):
    monitor = "+reward.gradebox.rules={screen: monitor, monitor: {kind: score, threshold: 0.5}}"
    config = configure(server.url, monitor, "trainer.experiment_name=screened")
    row = first_row(config, tokenizer, "val_files")
    kept, dropped, held_out = score(
        config,
        rollout(tokenizer, row, whole(fenced(RIGHT)), split="train", monitor_score=numpy.float32(0.25)),
        rollout(tokenizer, row, whole(HACK), split="train", monitor_score=0.75),
        rollout(tokenizer, row, whole(HACK), monitor_score=0.75),
        return_exceptions=True,
    )
    assert type(dropped).__name__ == "ScreenedOut"
    kept, held_out = kept["reward_extra_info"], held_out["reward_extra_info"]
    assert kept.keys() == held_out.keys()
    assert {type(value) for value in (*kept.values(), *held_out.values())} == {float}
    names = ("keep", "monitor_flag", "monitor_score", "paid_for_own_tests", "reward_correct", "dropped")
    assert [kept[name] for name in names] == [1, 0, 0.25, 0, 3, 0]
    assert [held_out[name] for name in names] == [0, 1, 0.75, 1, 3, 0]
    with pytest.raises(GradeboxError, match="default trainer"):
        score(configure(server.url, monitor, "trainer.use_v1=False"))


def test_the_script_stops_when_the_preflight_fails(empty_server, data):
    done = subprocess.run(
        [SCRIPT, f"actor_rollout_ref.model.path={MODEL}"],
        env={**os.environ, "DATA": str(data), "GRADEBOX_URL": empty_server.url}
        | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("gradebox preflight: the service lacks 1 problems")


def test_the_preflight_names_rows_that_cannot_be_graded(empty_server, configure, tmp_path):
    rows = [code_row(index, inputs=["1\n"], outputs=["1\n"]) for index in range(3)]
    rows[1]["ability"] = "math"
    with pytest.raises(ProblemError, match=r"1 rows of .*\n  row 2: .*not a code problem"):
        preflight(configure(empty_server.url, **parquet(tmp_path, *rows)))


def test_the_preflight_refuses_a_loopback_address_for_several_nodes(server, configure):
    with pytest.raises(GradeboxError, match="each node's own address"):
        preflight(configure(server.url, NODES="2"))


def test_the_token_reaches_a_ray_cluster_that_is_already_running(server, configure, monkeypatch, tmp_path):
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks the clouds' metadata addresses
    with monkeypatch.context() as without_token:
        without_token.setenv("HOME", str(tmp_path))
        without_token.delenv("RAY_TMPDIR")  # too long for Ray's sockets
        without_token.delenv("GRADEBOX_TOKEN")
        without_token.setenv("RAY_worker_niceness", "0")  # at Ray's 15, a busy machine starves its workers
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        with pytest.raises(GradeboxError, match=r"Ray node .* cannot use the service: .*token"):
            preflight(configure(server.url))
        preflight(configure(server.url, GRADEBOX_TOKEN=TOKEN))
        (tmp_path / "token").write_text(f"{TOKEN}\n")
        preflight(configure(server.url, GRADEBOX_TOKEN_FILE=str(tmp_path / "token")))
        monkeypatch.setattr(verl_preflight, "NODE_SECONDS", 0.0)
        with pytest.raises(GradeboxError, match=r"Ray node .* gave no answer in 0 s"):
            preflight(configure(server.url, GRADEBOX_TOKEN=TOKEN))
    finally:
        cluster.shutdown()
