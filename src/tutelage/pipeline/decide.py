"""The student and the recipe of a run: those that its folder holds, or else new ones."""

from tutelage._runtime.ranks import World
from tutelage.errors import UserError
from tutelage.pipeline.load import Listing
from tutelage.pipeline.parent import share_learnt
from tutelage.pipeline.probes import run_probes
from tutelage.pipeline.resume import fingerprints
from tutelage.pipeline.size_budget import student_within
from tutelage.pipeline.teach import Taught
from tutelage.pipeline.teacher_plan import TeacherPlan
from tutelage.pipeline.texts import text_student
from tutelage.recipe.recipe import Recipe
from tutelage.recipe.resolve import Findings, resolve
from tutelage.recipe.students import TEXT_STUDENTS, StudentChoice
from tutelage.runs.config import networks_of, write_config
from tutelage.runs.decision import claim, stored_decision
from tutelage.runs.folder import Run
from tutelage.runs.migrations.recipes import lacks_a_recipe, recipe_of_arm
from tutelage.samples.sample_set import SampleSet
from tutelage.settings.settings import Settings


def student_for(run: Run, asked: Settings, listing: Listing) -> StudentChoice:
    if run.config.exists():
        return networks_of(run.settings)[0]
    if listing.is_text:
        return text_student(asked, listing.entries, len(listing.classes))
    if asked.student in TEXT_STUDENTS:
        raise UserError(f"--student {asked.student} is for texts, and this data has images")
    return student_within(asked, listing.image_side, listing.classes)


def findings_of(
    asked: Settings,
    student: StudentChoice,
    samples: SampleSet,
    image_side: int,
    taught: Taught,
    world: World,
) -> Findings:
    splits, probes = taught.splits, run_probes(asked, student, samples, taught, world)
    sizes = len(splits.train), len(samples.classes)
    learnt = share_learnt(asked, student, samples, splits.train)
    unlabelled, has_tags = splits.unlabelled_share, splits.tags is not None
    return Findings(image_side, *sizes, unlabelled, taught.lessons, probes, learnt, has_tags)


def decide(
    run: Run,
    asked: Settings,
    student: StudentChoice,
    samples: SampleSet,
    image_side: int,
    plan: TeacherPlan | None,
    taught: Taught,
    world: World,
) -> Recipe:
    """A new recipe is recorded in `run`, which is thereby claimed."""
    if decision := stored_decision(run):
        write_config(run, asked, decision.recipe)  # The data may have moved.
        return decision.recipe
    findings = findings_of(asked, student, samples, image_side, taught, World(world.device))
    if lacks_a_recipe(run):
        return recipe_of_arm(run, findings)
    recipe = resolve(asked, findings, student, plan.choice if plan else None)
    ancestry = samples.parent.lineage if samples.parent else None
    claim(run, asked, recipe, fingerprints(samples, plan), samples.digests, taught.splits, ancestry)
    return recipe
