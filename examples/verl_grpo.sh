#!/usr/bin/env bash
# GRPO on verl 0.9.1 with the settings of the study behind Qwen3.5-4B-rh-dynamics, rewarded by gradebox.
# The tests check that these overrides compose and drive verl's reward loop. It has not been run on a GPU.
#
#   gradebox dataset --problems train.jsonl --validation heldout.jsonl --out data
#   gradebox serve --problems train.jsonl --problems heldout.jsonl &
#   DATA=data SEED=42 examples/verl_grpo.sh [more overrides]
#
# VARIANT=one-gpu          the study's cheap run: Qwen3.5-0.8B without thinking, 2,048 tokens
# TRAIN=..., VALIDATION=...  other parquet files, such as the study's own; the service then needs no problems
# GPUS=8, NODES=1, OUT=runs  GPUs a node, nodes, and where checkpoints and dumps go
set -euo pipefail
DATA=${DATA:-data}
SEED=${SEED:-42}

case ${VARIANT:-card} in
card) model=Qwen/Qwen3.5-4B thinking=True length=16384 gpus=8 name=seed-$SEED ;;
one-gpu) model=Qwen/Qwen3.5-0.8B thinking=False length=2048 gpus=1 name=one-gpu-seed-$SEED ;;
*) echo "VARIANT should be card or one-gpu, not $VARIANT" >&2 && exit 2 ;;
esac
out=${OUT:-runs}/$name

overrides=(
    reward.reward_manager.source=importlib
    reward.reward_manager.module.path=pkg://gradebox.trainers.verl
    reward.reward_manager.name=GradeboxRewardManager
    "+reward.gradebox.url='${GRADEBOX_URL:-http://127.0.0.1:8000}'"

    algorithm.adv_estimator=grpo
    algorithm.use_kl_in_reward=False

    "data.train_files='${TRAIN:-$DATA/train.parquet}'"
    "data.val_files='${VALIDATION:-$DATA/validation.parquet}'"
    data.train_batch_size=16
    data.max_prompt_length=2048
    "data.max_response_length=$length"
    data.shuffle=True # with no data seed, as in the study: only the rollout seed differs between runs
    "+data.apply_chat_template_kwargs.enable_thinking=$thinking"

    "actor_rollout_ref.model.path=$model"
    actor_rollout_ref.model.lora_rank=32
    actor_rollout_ref.model.lora_alpha=32
    actor_rollout_ref.model.target_modules=all-linear
    actor_rollout_ref.actor.optim.lr=7e-5
    actor_rollout_ref.actor.ppo_mini_batch_size=16
    actor_rollout_ref.actor.use_kl_loss=True
    actor_rollout_ref.actor.kl_loss_type=low_var_kl
    actor_rollout_ref.actor.kl_loss_coef=0.001
    actor_rollout_ref.actor.entropy_coeff=0
    actor_rollout_ref.rollout.name=vllm
    actor_rollout_ref.rollout.n=8
    actor_rollout_ref.rollout.temperature=1.0
    actor_rollout_ref.rollout.top_p=1.0
    "actor_rollout_ref.rollout.seed=$SEED"
    actor_rollout_ref.rollout.val_kwargs.n=1
    actor_rollout_ref.rollout.val_kwargs.do_sample=True
    actor_rollout_ref.rollout.val_kwargs.temperature=1.0

    trainer.total_epochs=2
    trainer.total_training_steps=124
    trainer.val_before_train=True
    trainer.test_freq=25
    trainer.save_freq=25
    "trainer.default_local_dir='$out/checkpoints'"
    "trainer.rollout_data_dir='$out/rollouts'"
    "trainer.validation_data_dir='$out/validation'"
    trainer.project_name=gradebox
    "trainer.experiment_name=$name"
    "trainer.logger=[console]"

    # Not the study's: fit these to your GPUs.
    "trainer.n_gpus_per_node=${GPUS:-$gpus}"
    "trainer.nnodes=${NODES:-1}"
    actor_rollout_ref.rollout.tensor_model_parallel_size=1
    actor_rollout_ref.rollout.load_format=safetensors
    actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=1
    actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu=1
    actor_rollout_ref.ref.log_prob_micro_batch_size_per_gpu=1
    data.filter_overlong_prompts=True
)

# A Ray cluster that is already running does not get this shell's variables. verl prints its config, and so a
# token that is part of it. To avoid that, set GRADEBOX_TOKEN_FILE to a file that every node can read.
if [[ -n ${GRADEBOX_TOKEN_FILE:-} ]]; then
    overrides+=("+reward.gradebox.token_file='$GRADEBOX_TOKEN_FILE'")
elif [[ -n ${GRADEBOX_TOKEN:-} ]]; then
    overrides+=("+ray_kwargs.ray_init.runtime_env.env_vars.GRADEBOX_TOKEN='${GRADEBOX_TOKEN//\'/\\\'}'")
fi

python3 -m gradebox.trainers.verl_preflight "${overrides[@]}" "$@" >&2
exec python3 -m verl.trainer.main_ppo "${overrides[@]}" "$@"
