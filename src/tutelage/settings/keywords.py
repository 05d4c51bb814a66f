"""Written from `Settings` by tools/write_keywords.py. Edit the settings instead."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

from torch import nn


class Keywords(TypedDict, total=False):
    root: str | PathLike[str] | None
    """The folder that a label file's relative paths start from."""
    label_column: str | None
    """The column that holds the labels, if several might. For a folder, folder or subfolder."""
    text_column: str | None
    """The column that holds the texts, if several might. Names with commas between are joined."""
    multi_label: bool | None
    """Whether an image can have several labels, or none. By default, if the data plainly does."""
    test: str | PathLike[str] | None
    """A test split, in any form that the data may take."""
    unlabeled: str | PathLike[str] | None
    """A folder of images for the teacher to label."""
    others: str | PathLike[str] | None
    """A folder of images that belong to none of the classes, which the model learns to refuse."""
    classes: str | PathLike[str] | Sequence[str] | None
    """For images with no labels: names such as dress,hat,shoes, or a file with one on each line."""
    corrections: str | PathLike[str] | None
    """Your corrections: the file that review.html saves, an edited scores.csv, or a run folder."""
    from_run: str | PathLike[str] | None
    """An earlier run, whose splits, corrections and settings are kept. Also spelt --from."""
    val_share: float | None
    """The share to hold out if there is no validation split. By default 10%, up to 2,000 images."""
    effort: Literal["low", "medium", "high"] | None
    """How much time to spend. It chooses the teacher, the student and the epochs."""
    teacher: str | PathLike[str] | nn.Module | None
    """A timm name, hf-hub:OWNER/NAME, a saved model's folder or safetensors file, or none."""
    teacher_architecture: str | None
    """The timm architecture of a safetensors file that does not say."""
    teacher_size: int | None
    """The teacher's input side in pixels."""
    glance_size: int | None
    """The untrained student sees all images at this side, and the teacher only some. 0 for all."""
    text_teacher: str | PathLike[str] | None
    """The SigLIP model that reads class names: hf-hub:OWNER/NAME or a saved model's folder."""
    scorer: (
        Literal[
            "loss",
            "confidence",
            "rarity",
            "column",
            "random",
            "karakose",
            "label-loss",
            "sample-loss",
        ]
        | None
    )
    """Where difficulty comes from."""
    teacher_blocks: int | None
    """How many of the backbone's last blocks the karakose scorers train."""
    teacher_epochs: int | None
    """How long the karakose scorers train their teacher."""
    student: str | None
    """auto, a timm model, vanilla, tiny, small, mobile, mobile-plus, static or transformer."""
    image_size: int | None
    """The student's input side in pixels."""
    max_size: int | str | None
    """The most that student.onnx may take, such as 3MB. 1 MB is 1,000,000 bytes."""
    start_size: int | None
    """The side that training starts at, before it ends at the student's own."""
    frozen: float | None
    """The share of the student's blocks, from the first on, that do not learn."""
    warm_start: bool | None
    """Start from the student of --from. By default, if it has learnt half of the images."""
    solve_head: bool | None
    """Start by fitting the student's last layer in closed form, on its frozen features."""
    curriculum: (
        Literal[
            "auto",
            "shuffled",
            "balanced",
            "ascending",
            "descending",
            "cba",
            "cbd",
            "easy-to-hard",
            "hard-to-easy",
            "random-pacing",
            "self-paced",
        ]
        | None
    )
    """A preset of order, pacing and temperature schedule."""
    pacing: (
        Literal[
            "none",
            "progress",
            "staged",
            "linear",
            "quadratic",
            "root",
            "exponential",
            "log",
            "step",
        ]
        | None
    )
    """How the pool of samples grows, in place of the preset's."""
    pool_start: float | None
    """The share of the data in the first pool."""
    pool_full_at: float | None
    """The share of training after which the pool holds everything."""
    revise: bool | None
    """Once the pool is full, draw more often what the student has not learnt."""
    temperature_schedule: Literal["constant", "falling", "rising"] | None
    """How the temperature moves, in place of the preset's."""
    temperature: float | None
    """The temperature of the constant schedule."""
    min_temperature: float | None
    """The low end of the falling and rising schedules."""
    max_temperature: float | None
    """The high end of the falling and rising schedules."""
    loss: Literal["kd", "dkd", "dist", "standardised", "labels"] | None
    """The distillation loss. labels is cross-entropy alone."""
    alpha: float | None
    """The labels' share of the kd and standardised losses."""
    smoothing: float | None
    """The share of each target that is spread evenly over the classes."""
    feature_weight: float | None
    """The weight of matching the teacher's features, which fades to 0 over training."""
    relabel: bool | None
    """Train a suspect image on its suggested label."""
    lift_rare: bool | None
    """Make up for the scarcity of a class under a quarter of the median size."""
    balance: float | None
    """How far to answer as if the classes were equally common: 0 not at all, 1 wholly."""
    epochs: int | None
    """How many passes to make over the training images."""
    batch_size: int | None
    """The most samples in a step, over all processes together."""
    optimizer: Literal["muon", "muon-fine", "adamw", "adam"] | None
    """muon-fine is muon for pretrained weights. All but adam warm up and decay."""
    learning_rate: float | None
    """The peak learning rate."""
    augment: Literal["none", "nudge", "shift", "crop", "relight", "camera", "drop"] | None
    """camera adds the blur, dimness, noise, compression, tilt and distance of real frames."""
    least_crop: float | None
    """The least share of each side that --augment crop keeps."""
    mirror: bool | None
    """Train on mirror images too. By default, unless the classes have a left and a right."""
    flip: float | None
    """The share of the training images that are shown upside down, such as 0.5."""
    turn: float | None
    """The share of the training images that are shown with a quarter turn, such as 0.5."""
    seed: int | None
    """Fixes initial weights, order and augmentation. The splits do not depend on it."""
    device: str | None
    """auto, cpu, cuda, cuda:N or mps."""
