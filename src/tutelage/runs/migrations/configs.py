"""What an earlier release's config.toml meant by the settings that it lacks."""

from typing import Any

from tutelage.settings.settings import Settings

VIEWS_OF_EARLIER_RUNS = {"least_crop": 0.65, "flip": 0.0, "turn": 0.0}


def whole_config(stored: dict[str, Any]) -> dict[str, Any]:
    """A run's config repeats the run, even if it was written before these settings existed."""
    is_pretrained = stored.get("student") not in ("vanilla", "tiny", "small")
    earlier = {"solve_head": False, "smoothing": 0.0, "balance": 0.0, "frozen": 0.3 * is_pretrained}
    earlier |= VIEWS_OF_EARLIER_RUNS | {"multi_label": False}
    return earlier | {"start_size": stored.get("image_size"), "glance_size": 0} | stored


def asked_for(config: dict[str, Any]) -> dict[str, Any]:
    """A run that did not record what was asked may have left open whatever can be."""
    defaults = Settings().model_dump()
    return {key: config[key] for key in config if defaults[key] is not None} | {"student": "auto"}


def readings_of(config: dict[str, Any]) -> list[dict[str, Any]]:
    """The ways to read a run's data. Earlier releases took the subfolders where this one asks."""
    return [config, config | {"label_column": "folder"}]


def arm_as_stored(arm: Settings, config: dict[str, Any]) -> Settings:
    """The baseline was once plain shuffling, and a comparison keeps its own."""
    if (arm.curriculum, arm.loss, config["curriculum"]) == ("auto", "labels", "shuffled"):
        return arm.model_copy(update={"curriculum": "shuffled"})
    return arm
