"""From sources to decoded images and loaded networks. Each step checks all that it can first."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from tutelage._runtime.devices import seeded
from tutelage._runtime.ranks import World
from tutelage.data.catalogue import list_entries
from tutelage.data.class_names import read_class_names
from tutelage.data.classes import Labelling
from tutelage.data.corrections import Corrections
from tutelage.data.entry import Entry, are_texts
from tutelage.errors import UserError
from tutelage.images.store import typical_side
from tutelage.models.licences import point_out_licence
from tutelage.models.students import create_student
from tutelage.models.teachers import adopt_teacher, load_teacher
from tutelage.models.text_teacher import load_text_teacher
from tutelage.pipeline.class_names import ByNames, Naming
from tutelage.pipeline.corrections import apply_corrections
from tutelage.pipeline.frozen_student import frozen_student
from tutelage.pipeline.glance import GlanceFirst, choose_glancer
from tutelage.pipeline.open_model import open_model
from tutelage.pipeline.parent import with_parent
from tutelage.pipeline.request import Request
from tutelage.pipeline.scorers import plug_ins
from tutelage.pipeline.split import require_usable, split_by_copies
from tutelage.pipeline.teacher_plan import TeacherPlan
from tutelage.pipeline.texts import text_teachers
from tutelage.recipe.efforts import teacher_name
from tutelage.recipe.recipe import TeacherChoice
from tutelage.recipe.students import MOST_TOKENS, StudentChoice, takes_texts
from tutelage.recipe.teachers import most_close_looks
from tutelage.samples.others import load_others
from tutelage.samples.sample_set import SampleSet, load_samples
from tutelage.settings.settings import Settings


@dataclass(frozen=True)
class Listing:
    """What the sources say, with the user's corrections applied."""

    entries: list[Entry]
    corrections: Corrections
    classes: list[str]
    descriptions: Mapping[str, str]
    """Of the classes that --classes names."""
    image_side: int
    """The images' typical size."""
    multi_label: bool | None

    @property
    def is_text(self) -> bool:
        return are_texts(self.entries)


class Loaded(NamedTuple):
    samples: SampleSet
    plan: TeacherPlan | None
    """None for a run with no teacher."""


def list_data(asked: Settings, scorers: Collection[str], world: World) -> Listing:
    entries, multi_label = list_entries(asked, with_difficulty="column" in scorers)
    entries, corrections = apply_corrections(entries, asked, world)
    files = [entry.file for entry in entries if entry.split != "test"]
    side = MOST_TOKENS if are_texts(entries) else typical_side(files)
    if asked.augment == "drop" and not are_texts(entries):
        raise UserError("--augment drop is for texts; leave it out")
    descriptions = read_class_names(asked.classes)
    classes = Labelling(entries, descriptions, bool(multi_label)).classes
    return Listing(entries, corrections, classes, descriptions, side, multi_label)


def tried_out(student: StudentChoice, start_size: int | None) -> StudentChoice:
    """Build it once, so that one which cannot serve stops the run before the teacher's pass."""
    if takes_texts(student.name):
        point_out_licence(student.name)
        return student
    with seeded(0):
        body = create_student(student.name, 2, student.side).body
    point_out_licence(student.name)
    if start_size and not body.runs_at(start_size):
        raise UserError(f"--student {student.name} runs at one size alone; leave out --start-size")
    return student._replace(runs_at_other_sides=body.runs_at(student.side // 2))


def load(
    request: Request,
    listing: Listing,
    scorers: Collection[str],
    students: Collection[StudentChoice],
    earlier: TeacherChoice | None,
    world: World,
) -> Loaded:
    """Work that goes on keeps the sides of its `earlier` teacher."""
    with seeded(0):
        plan = _plan_teachers(request, listing, scorers, earlier.side if earlier else None)
    asked, glancer = request.settings, None
    if plan and not listing.is_text:
        side = earlier.glance_side if earlier else asked.glance_size
        glancer = choose_glancer(plan, asked, side, scorers, students, listing.image_side)
    sides = [it.side for it in (*students, glancer) if it]
    sides += [plan.teacher.stored_side] if plan else []
    old, parent = open_model(asked.from_run) if asked.from_run else (None, None)
    if old and old.is_text != listing.is_text:
        raise UserError(f"--from {asked.from_run} is a run on another kind of data")
    sides += [old.side] if old else []
    # At another scale, the earlier run's images would not be known again.
    decoding = old.decoding if old and old.decoding.deep_range else None
    samples = load_samples(
        listing.entries, sides, world, decoding, listing.descriptions, listing.multi_label
    )
    if samples.tags is not None and asked.balance:
        raise UserError("--balance is for one label an image; each tag gets its own threshold")
    if parent:
        samples = with_parent(samples, parent)
    if asked.others and students:
        own = [student.side for student in students]
        others = load_others(
            asked.others, own, samples.decoding, samples.labelled_digests, world, samples.is_text
        )
        samples = replace(samples, others=others)
    if not isinstance(plan, Naming):
        require_usable(samples, split_by_copies(samples, asked.val_share), bool(students))
    if plan and glancer:
        most = most_close_looks(asked, plan.teacher.side, world.device.type == "cpu")
        frozen = frozen_student(glancer, samples, world.device)
        plan = GlanceFirst(plan.name, plan.teacher, glancer, frozen, most)
    if plan:
        plan = plan.sped_up(world.device)
    return Loaded(samples, plan)


def _plan_teachers(
    request: Request, listing: Listing, scorers: Collection[str], side: int | None
) -> TeacherPlan | None:
    asked, module = request
    if asked.teacher == "none":
        return None
    has_unlabelled = any(entry.split == "train" and not entry.label for entry in listing.entries)
    descriptions, words = listing.descriptions if has_unlabelled else None, []
    if descriptions:
        named = Labelling(listing.entries, descriptions, bool(listing.multi_label)).named
        words = [descriptions.get(named.get(at, ""), it) for at, it in enumerate(listing.classes)]
    if listing.is_text:
        return text_teachers(asked, listing.entries, descriptions, words)
    if module is None:
        teacher = load_teacher(asked, listing.image_side, side)
    else:
        teacher = adopt_teacher(module, listing.image_side, side or asked.teacher_size)
    for scorer in plug_ins(scorers).values():
        teacher = scorer.equip(teacher, asked)
    if not descriptions:
        return TeacherPlan(teacher_name(asked), teacher)
    return ByNames(
        teacher_name(asked), teacher, descriptions, load_text_teacher(asked.text_teacher, words)
    )
