"""The weights that a student starts from, and the terms that they come under."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import metadata_load

from tutelage._runtime.progress import say
from tutelage.errors import UserError
from tutelage.models.hub import hub_file
from tutelage.models.sentence_encoder import place_of
from tutelage.models.timm_models import describe
from tutelage.recipe.students import FROM_SCRATCH, MOBILES, takes_texts, text_parts

PERMISSIVE = ("apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause", "cc-by-4.0", "cc0-1.0")


def base_weights(student: str) -> dict[str, Any] | None:
    """As their publisher records them. None for a student that starts from random weights."""
    if student in FROM_SCRATCH:
        return None
    if takes_texts(student):
        place = place_of(text_parts(student)[1])
        return {
            "name": Path(place).name if Path(place).is_dir() else place,
            "licence": _on_its_card(place),
        }
    name = MOBILES[student].backbone if student in MOBILES else student
    published = describe(name, "--student")
    if "." not in name and ":" not in name and published.get("tag"):
        name += f".{published['tag']}"
    # The hub's copy of one of timm's own models may leave its licence out.
    own = re.sub("^hf[-_]hub:timm/|@.*", "", name)
    if not published.get("license") and own in timm.list_pretrained():
        published = describe(own, "--student")
    return {"name": name, "licence": published.get("license") or "unknown"}


def _on_its_card(place: str) -> str:
    with suppress(UserError):  # The model may have been fetched without its card.
        if card := hub_file(place, "README.md"):
            return str((metadata_load(card) or {}).get("license") or "unknown")
    return "unknown"


def point_out_licence(student: str) -> None:
    weights = base_weights(student)
    if weights and (licence := weights["licence"]).casefold() not in PERMISSIVE:
        forbids = re.search(r"\bnc\b|non-?commercial", licence, re.IGNORECASE)
        say(
            f"The student starts from {weights['name']}, whose licence is {licence}. "
            + ("That is for non-commercial use only." if forbids else "Check it before you ship.")
        )
