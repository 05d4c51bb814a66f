"""The settings that a run hands on to its next version."""

from pathlib import Path
from typing import Any

from tutelage.errors import UserError
from tutelage.recipe.efforts import EFFORTS
from tutelage.runs.decision import stored_decision
from tutelage.runs.folder import Run
from tutelage.runs.migrations.configs import asked_for
from tutelage.settings.settings import PATH_SETTINGS, Settings

OF_ONE_SOURCE = ("root", "label_column", "text_column")


def inherited(place: str, data: str | None) -> dict[str, Any]:
    """What it was asked, and not what it then decided, which new data may change."""
    run = Run(Path(place))
    if not (run.is_finished and run.weights.exists() and run.onnx.exists()):
        raise UserError(f"--from {place} holds no finished run with its student")
    config, decision, usual = run.settings, stored_decision(run), Settings().model_dump()
    asked = decision.asked if decision else asked_for(config)
    keys = (*PATH_SETTINGS, *OF_ONE_SOURCE, "teacher_architecture")
    found = asked | {key: config[key] for key in keys if key in config}
    found |= {"multi_label": True} if config["multi_label"] else {}
    own = ["from_run", "warm_start", "corrections", "device"]
    if found["teacher"] == EFFORTS[found.get("effort", "medium")].teacher:
        own.append("teacher")
    if data and Path(data).suffix != Path(config["data"]).suffix:
        own += OF_ONE_SOURCE
    return {key: it for key, it in found.items() if key not in own and it != usual[key]}
