"""The teacher and the student for texts, and what --classes does with them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch

from tutelage._runtime.devices import evaluating
from tutelage._runtime.digests import digest
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.data.entry import Entry
from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.models.sentence_encoder import load_encoder, load_tokenizer
from tutelage.models.text_students import count_vectors, shipped_bytes
from tutelage.pipeline.class_names import Naming
from tutelage.pipeline.teacher_plan import Fitted, TeacherPlan
from tutelage.recipe.efforts import EFFORTS, SMALL_ENCODER, Effort
from tutelage.recipe.students import (
    MOST_TOKENS,
    STATIC_WIDTHS,
    TEXT_STUDENTS,
    StudentChoice,
    takes_texts,
    text_name,
    text_parts,
)
from tutelage.samples.sample_set import SampleSet
from tutelage.settings.methods import IMAGE_SCORERS
from tutelage.settings.settings import MODULE_PREFIX, Settings
from tutelage.teacher.cached_lessons import spread_lessons_file
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.protocol import FEATURES
from tutelage.teacher.spreading import Named
from tutelage.text.tokens import share_of_whole_words

WHOLE_WORDS_IN_ENGLISH = 0.7
"""English texts have over 0.85, even tweets, and those in other languages about a half or less."""
COSINES_TO_LOGITS = 20.0
"""The scale at which Sentence Transformers trains its encoders."""
FOR_IMAGES = ("mirror", "flip", "turn", "frozen", "solve_head", "warm_start", "glance_size")


def encoder_for(asked: Settings, entries: list[Entry]) -> str:
    """Its vectors start a static student, even if that has no teacher."""
    _refuse_settings_for_images(asked)
    if asked.teacher not in (None, "none"):
        return str(asked.teacher)
    return _for_the_language(EFFORTS[asked.effort], entries)


def _for_the_language(effort: Effort, entries: list[Entry]) -> str:
    texts = [entry.text or "" for entry in entries if entry.split != "test"]
    some = texts[:: max(1, len(texts) // 300)]
    english, other = effort.encoders
    tokenizer = load_tokenizer(SMALL_ENCODER)
    tokenizer.no_padding()
    return english if share_of_whole_words(tokenizer, some) >= WHOLE_WORDS_IN_ENGLISH else other


def _refuse_settings_for_images(asked: Settings) -> None:
    wrong = [f"--{key.replace('_', '-')}" for key in FOR_IMAGES if getattr(asked, key)]
    wrong += [f"--augment {asked.augment}"] * (asked.augment not in (None, "none", "drop"))
    wrong += [f"--scorer {asked.scorer}"] * ("papers" in IMAGE_SCORERS.get(asked.scorer, ""))
    wrong += ["--image-size"] * (asked.image_size not in (None, MOST_TOKENS))
    wrong += ["a teacher given as a module"] * str(asked.teacher).startswith(MODULE_PREFIX)
    if wrong:
        raise UserError(f"{wrong[0]} does not serve for texts; leave it out")
    if asked.student not in ("auto", *TEXT_STUDENTS) and not takes_texts(asked.student):
        raise UserError(
            f"--student {asked.student} does not serve for texts; give {' or '.join(TEXT_STUDENTS)}"
        )


def text_student(asked: Settings, entries: list[Entry], classes: int) -> StudentChoice:
    """The best that fits --max-size."""
    names = _text_students(asked, entries)
    if not asked.max_size:
        return StudentChoice(names[0], MOST_TOKENS)
    vectors_with = cache(partial(count_vectors, texts=[entry.text or "" for entry in entries]))
    for name in names:
        size = shipped_bytes(name, classes, vectors_with(text_parts(name)[1]))
        if size <= int(asked.max_size):
            return StudentChoice(name, MOST_TOKENS)
    raise UserError(
        f"--max-size is too small. The smallest possible is {np.ceil(size / 1e4) / 100:g}MB"
        + ", unless you give --student static" * (asked.student == "transformer")
    )


def _text_students(asked: Settings, entries: list[Entry]) -> list[str]:
    """Those that may serve, from the best down."""
    encoder = encoder_for(asked, entries)
    statics = [text_name(width, encoder) for width in STATIC_WIDTHS]
    kind = EFFORTS[asked.effort].text_student if asked.student == "auto" else asked.student
    if kind != "transformer":
        return statics if kind == "static" else [kind]
    transformer = text_name(None, _for_the_language(EFFORTS["medium"], entries))
    return [transformer, *statics] if asked.student == "auto" else [transformer]


def text_teachers(
    asked: Settings,
    entries: list[Entry],
    descriptions: Mapping[str, str] | None,
    words: Collection[str],
) -> TeacherPlan:
    name = encoder_for(asked, entries)
    say(f"Teacher: {name}. It reads the first {MOST_TOKENS} tokens of each text, at most.")
    if descriptions:
        return ByMeanings(name, load_encoder(name), descriptions, tuple(words))
    return TeacherPlan(name, load_encoder(name))


@dataclass(frozen=True)
class ByMeanings(Naming):
    """The teacher reads the classes' names as it reads the texts, so it can label them all."""

    words: tuple[str, ...]

    @property
    def naming(self) -> bytes:
        return digest(sorted(self.descriptions.items()))

    def fit(
        self, samples: SampleSet, outputs: Mapping[str, Rows], splits: Splits, world: World
    ) -> Fitted:
        with evaluating(self.teacher.module, world.device):
            meanings = self.teacher.outputs(self.words, world.device)[FEATURES].cpu()
        rows = np.flatnonzero(splits.labels < 0)
        fits = COSINES_TO_LOGITS * torch.tensor(outputs[FEATURES][rows]) @ meanings.T
        say(f"Model-labelled: {len(rows):,} texts")
        named = Named(torch.from_numpy(rows), fits - fits.mean())
        file = spread_lessons_file(outputs[FEATURES], splits, named, world)
        return Fitted(Lessons.load(file), file)
