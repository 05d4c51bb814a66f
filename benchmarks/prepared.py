"""The first half of `distill`, for the benchmarks that look inside it."""

from tutelage import Settings
from tutelage._runtime.devices import pick_device
from tutelage._runtime.ranks import World
from tutelage.pipeline.decide import findings_of
from tutelage.pipeline.load import list_data, load, tried_out
from tutelage.pipeline.request import Request
from tutelage.pipeline.teach import teach_samples
from tutelage.pipeline.train import make_job
from tutelage.recipe.resolve import resolve
from tutelage.recipe.students import choose_student

WORLD = World(pick_device("auto"))


def prepared_job(scorers=("loss",), **options):
    """The images, what the teacher made of them, and the training job that follows."""
    asked = Settings(**options)
    listing = list_data(asked, scorers, WORLD)
    student = tried_out(choose_student(asked, listing.image_side), None)
    images, plan = load(Request(asked, None), listing, scorers, [student], None, WORLD)
    taught = teach_samples(asked, images, plan, scorers, [student], None, WORLD)
    findings = findings_of(asked, student, images, listing.image_side, taught, WORLD)
    return images, taught, make_job(resolve(asked, findings, student), images, taught, {})
