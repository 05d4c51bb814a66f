"""DistilBERT teaches sentiment to a far smaller model. Marked lines are the additions.

    python examples/transformers_trainer.py
    torchrun --nproc-per-node 2 examples/transformers_trainer.py

Stop it at any time: the same command goes on from the last checkpoint. The sentences are
templated and model-labelled, so the accuracy shows only that the parts work together.
"""

from itertools import product
from pathlib import Path

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    DistilBertConfig,
    TrainingArguments,
    set_seed,
)
from transformers.trainer_utils import get_last_checkpoint

from tutelage import teach  # + tutelage
from tutelage.integrations.transformers import DistillationTrainer  # + tutelage

TEACHER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
VERDICTS = [
    ["was awful", "bored me", "felt flat", "is a mess", "never takes off", "could be better"],
    ["was superb", "moved me", "felt fresh", "is a delight", "grows on you", "is not bad at all"],
]


def reviews(tokenizer, subjects):
    return [
        {**tokenizer(f"The {subject} {verdict}."), "label": label}
        for label, verdicts in enumerate(VERDICTS)
        for subject, verdict in product(subjects, verdicts)
    ]


def accuracy(prediction):
    return {"accuracy": (prediction.predictions.argmax(1) == prediction.label_ids).mean()}


def main(out="runs/transformers-trainer", **arguments):
    args = TrainingArguments(
        out,
        num_train_epochs=5,
        per_device_train_batch_size=4,
        learning_rate=0.01,
        save_steps=4,
        save_total_limit=1,
        use_cpu=not torch.accelerator.is_available(),
        **arguments,
    )
    tokenizer = AutoTokenizer.from_pretrained(TEACHER)
    pad = DataCollatorWithPadding(tokenizer)
    train_set = reviews(tokenizer, ["film", "plot", "cast", "music", "ending"])
    test_set = reviews(tokenizer, ["script", "sequel"])
    set_seed(0)
    config = DistilBertConfig(dim=16, hidden_dim=64, n_layers=1, n_heads=2, initializer_range=0.1)
    student = AutoModelForSequenceClassification.from_config(config)

    teacher = AutoModelForSequenceClassification.from_pretrained(TEACHER)  # + tutelage
    lessons = teach(teacher, train_set, collate_fn=pad)  # + tutelage
    trainer = DistillationTrainer(  # + tutelage
        student,
        args,
        data_collator=pad,
        train_dataset=train_set,
        compute_metrics=accuracy,
        lessons=lessons,  # + tutelage
        curriculum="auto",  # + tutelage
    )
    trainer.train(resume_from_checkpoint=get_last_checkpoint(out) if Path(out).exists() else None)

    metrics = trainer.evaluate(test_set)
    if trainer.is_world_process_zero():
        print(f"student {metrics['eval_accuracy']:.1%}, {student.num_parameters():,} parameters")


if __name__ == "__main__":
    main()
