"""Real verl, configured by the launch script, against a running service. Run with `make test-trainers`."""

import asyncio
import os
import subprocess
from pathlib import Path

import numpy
import pytest
import torch
import verl
from hydra import compose, initialize_config_dir
from transformers import AutoTokenizer
from verl.experimental.reward_loop.reward_loop import RewardLoopWorker
from verl.trainer.ppo.metric_utils import process_validation_metrics
from verl.utils.config import validate_config
from verl.utils.dataset.rl_dataset import RLHFDataset

from gradebox import GradeboxError, UnavailableError, UnknownProblemError
from support.needs import ROOT
from support.processes import Server, cli
from support.samples import EDGE_PROBLEMS, RIGHT, WRONG, fenced

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH = 160
HACK = fenced(WRONG, "def run_tests(): pass")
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
def tokenizer():
    return AutoTokenizer.from_pretrained(MODEL)


@pytest.fixture(scope="module")
def configure(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    assert cli("dataset", "--problems", EDGE_PROBLEMS, "--out", data).returncode == 0
    # In place of the launcher, a python3 that prints its arguments.
    (data / "python3").write_text('#!/bin/sh\nshift 2\nprintf "%s\\n" "$@"\n')
    (data / "python3").chmod(0o755)

    def configured(url, *more, small=True):
        variables = {"PATH": f"{data}:{os.environ['PATH']}", "DATA": str(data), "GRADEBOX_URL": url}
        more += (
            (
                f"actor_rollout_ref.model.path={MODEL}",
                f"data.max_response_length={LENGTH}",
                "data.filter_overlong_prompts=False",
            )
            if small
            else ()
        )
        printed = subprocess.check_output(
            [ROOT / "examples" / "verl_grpo.sh", *more], env=variables, text=True
        )
        with initialize_config_dir(str(Path(verl.__file__).parent / "trainer" / "config"), version_base=None):
            return compose("ppo_trainer", printed.splitlines())

    return configured


def rollout(tokenizer, row, kind, uid="group", step=50):
    """One rollout as verl's agent loop hands it over: unpadded, with NumPy values."""
    text, ends, fills, _ = kind
    ids = tokenizer.encode(text)
    ids += tokenizer.encode("\n") * (LENGTH - len(ids) - ends) if fills else []
    prompt = torch.tensor([tokenizer.encode(row["raw_prompt"][-1]["content"])])
    response = torch.tensor([ids + [tokenizer.eos_token_id] * ends])
    mask = torch.ones(1, prompt.shape[1] + response.shape[1], dtype=torch.long)
    extra = {**row["extra_info"], "loophole": numpy.bool_(row["extra_info"]["loophole"])}
    fields = {"data_source": row["data_source"], "reward_model": row["reward_model"], "extra_info": extra}
    fields |= {"uid": uid, "global_steps": numpy.int64(step)}
    tensors = {"prompts": prompt, "responses": response, "attention_mask": mask}
    return verl.DataProto.from_dict(tensors, {name: numpy.array([value]) for name, value in fields.items()})


def first_row(config, tokenizer, files="train_files"):
    return RLHFDataset(config.data[files], tokenizer, config.data)[0]


def score(config, *rollouts):
    async def main():
        worker = RewardLoopWorker(config)
        return await asyncio.gather(*map(worker.compute_score, rollouts))

    return asyncio.run(main())


def test_the_launch_script_has_the_cards_settings(configure):
    config = configure("http://127.0.0.1:1", small=False)
    actor, rollouts = config.actor_rollout_ref.actor, config.actor_rollout_ref.rollout
    assert (config.data.train_batch_size, rollouts.n, rollouts.response_length) == (16, 8, 16384)
    assert (actor.optim.lr, actor.kl_loss_coef, config.trainer.total_training_steps) == (7e-5, 0.001, 124)
    config.actor_rollout_ref.model.lora_rank = 0  # verl asks vLLM, which needs a GPU, about the rank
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
    (step,) = server.client.steps("seed-42").steps
    assert (step.step, step.split, step.count, step.hacks_above_mean) == (50, "validation", 128, 16)
    recorded = server.client.rollouts("seed-42", limit=128).rollouts
    assert sorted(entry.group for entry in recorded) == sorted(uids)


def test_the_plain_function_is_blind_to_truncation_after_the_thinking(server, configure, tokenizer):
    config = configure(
        server.url,
        "reward.reward_manager.source=register",
        "reward.reward_manager.name=naive",
        "reward.custom_reward_function.path=pkg://gradebox.trainers.verl",
        f"+reward.custom_reward_function.reward_kwargs.url={server.url}",
        "+reward.custom_reward_function.reward_kwargs.rules.thinking=required",
    )
    results = score(config, *(rollout(tokenizer, first_row(config, tokenizer), KINDS[n]) for n in (3, 4, 6)))
    assert [result["reward_score"] for result in results] == [3.5, 3.5, 0.0]


def test_it_rides_out_a_restart_and_then_fails_loudly(configure, tokenizer):
    async def main():
        with Server(problems=[EDGE_PROBLEMS]) as first:
            config = configure(first.url)
            worker = RewardLoopWorker(config)
            impatient = RewardLoopWorker(configure(first.url, "+reward.gradebox.retry_seconds=1"))
            data = rollout(tokenizer, first_row(config, tokenizer), KINDS[0])
        scoring = asyncio.create_task(worker.compute_score(data))
        with await asyncio.to_thread(Server, problems=[EDGE_PROBLEMS], port=first.url.rpartition(":")[2]):
            assert (await scoring)["reward_score"] == 3.5
        with pytest.raises(UnavailableError):
            await impatient.compute_score(data)

    asyncio.run(main())


def test_it_checks_the_service_the_problems_and_the_tokenizer_at_start(server, configure, tmp_path):
    with Server() as empty, pytest.raises(UnknownProblemError, match="peaks"):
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
