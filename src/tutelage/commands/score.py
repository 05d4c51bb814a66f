"""score: source -> images -> teacher -> lessons -> the label review."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import torch

from tutelage._nouns import with_its_own_nouns
from tutelage._runtime.files import require_writable
from tutelage._runtime.precision import with_gradients
from tutelage._runtime.ranks import joined
from tutelage.errors import UserError
from tutelage.pipeline.load import list_data, load
from tutelage.pipeline.request import read_request
from tutelage.pipeline.review import write_review
from tutelage.pipeline.teach import teach_samples
from tutelage.settings.keywords import Keywords
from tutelage.settings.signatures import showing_settings
from tutelage.teacher.lessons import Lessons


@showing_settings
@with_gradients()
@with_its_own_nouns()
def score(
    data: str | Path | None = None,
    out: str | Path = "scores.csv",
    *,
    config: str | Path | None = None,
    **options: Unpack[Keywords],
) -> Lessons:
    """Write every image's difficulty and label review. The lessons' rows are the file's.

    Parameters
    ----------
    data
        Class folders, a label file, or demo, cifar10, cifar100 or fashion-mnist.
    out
        The CSV file to write. review.html is written beside it.
    config
        A TOML file of settings, which the keywords override.
    """
    request, file = read_request(data, config, options), Path(out)
    asked, scorers = request.settings, [request.settings.scorer]
    if asked.teacher == "none":
        raise UserError("scoring needs a teacher; leave out --teacher none")
    require_writable(file)
    with joined(asked.device) as world:
        listing = list_data(asked, scorers, world)
        samples, plan = load(request, listing, scorers, [], None, world)
        taught = teach_samples(asked, samples, plan, scorers, [], None, world)
        lessons, difficulty = taught.lessons, taught.difficulty[asked.scorer]
        if world.is_first:
            write_review(file, samples, listing.corrections, taught.splits, lessons, difficulty)
        world.wait()
    assert lessons
    return replace(lessons, difficulty=torch.from_numpy(difficulty))
