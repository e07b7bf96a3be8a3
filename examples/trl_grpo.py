"""Two GRPO steps with TRL on a CPU, rewarded by gradebox. It shows the wiring; so small a run learns nothing.

gradebox dataset --problems examples/problems.jsonl --out data
python examples/trl_grpo.py examples/problems.jsonl data
"""

import sys

from datasets import load_dataset
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from gradebox.trainers.trl import GradeboxReward

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

if __name__ == "__main__":
    problems, data = sys.argv[1:]
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    trainer = GRPOTrainer(
        model=MODEL,
        processing_class=tokenizer,
        reward_funcs=GradeboxReward(tokenizer, problems=problems),
        train_dataset=load_dataset("parquet", data_files=f"{data}/trl/train.parquet", split="train"),
        args=GRPOConfig(
            output_dir=f"{data}/trl-run",
            max_steps=2,
            num_generations=2,
            per_device_train_batch_size=2,
            max_completion_length=256,
            temperature=0.5,
            model_init_kwargs={"dtype": "float32"},
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
        ),
    )
    trainer.train()
    trainer.save_state()
