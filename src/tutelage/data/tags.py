"""Several labels an image: whether some data has them, and each image's tags."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace

from tutelage.data.classes import NO_TAG, Labelling, joined, of_folders, plain_label
from tutelage.data.entry import Entry
from tutelage.data.tables.table import without_one_hot
from tutelage.errors import UserError

PLAIN_SHARE, SLIPS_SHARE = 0.2, 0.05
"""Of the images that have several labels: over the first it is meant, and up to the second not."""
FEWEST_TO_ASK = 10
QUOTED = re.compile(r""" "([^"]*)" | '([^']*)' """, re.VERBOSE)
LOOSE_SEPARATOR = re.compile(r"\s*[+&]\s*|\s+")


def listed_in(label: str) -> list[str]:
    """The parts of a cell that has brackets or punctuation between them."""
    if label[:1] + label[-1:] in ("[]", "{}"):
        quoted = ["".join(it) for it in QUOTED.findall(label)]
        parts = quoted or re.split(r",|(?<=[\d.]) +(?=\d)", label[1:-1])
        parts = without_one_hot([part.strip() for part in parts])
    else:
        parts = label.split(next((it for it in "|;" if it in label), ","))
    return [part.strip() for part in parts if part.strip()]


def is_plainly_tagged(entries: Sequence[Entry]) -> bool:
    """By the labels alone. A list is typed on purpose, so it counts for two repeated rows."""
    lists, rows = _lists(entries), defaultdict(set)
    for entry in entries:
        if entry.label:
            rows[entry.path, entry.split].add(plain_label(entry.label))
    listing = sum(not own.isdisjoint(lists) for own in rows.values())
    repeated = sum(len(own) > 1 and own.isdisjoint(lists) for own in rows.values())
    if listing and any(entry.label == NO_TAG for entry in entries):
        return True
    return (1 + (2 * listing >= FEWEST_TO_ASK)) * listing + repeated > PLAIN_SHARE * len(rows)


def _lists(entries: Sequence[Entry]) -> set[str]:
    """The labels whose parts recur in others, and not as the fixed places of `red, large` do."""
    labels = {plain_label(entry.label) for entry in entries if entry.label}
    parts = {label: listed_in(label) for label in labels}
    counts = Counter(part for own in parts.values() for part in set(own))
    shapes = {(part, at, len(own)) for own in parts.values() for at, part in enumerate(own)}
    lists = {it for it, own in parts.items() if len(own) > 1 and min(map(counts.get, own)) > 1}  # type: ignore[type-var,operator]
    return (lists if len(shapes) > len(counts) else set()) | Labelling.lists_among(entries)


def refuse_unclear_words(entries: Sequence[Entry]) -> None:
    """Words that make many rare combinations may be tags, as in `haze road water`."""
    sizes = Counter(entry.label for entry in entries if entry.label)
    phrases = {label: label.split() for label in sizes.keys() - of_folders(entries)}
    words = {word for own in phrases.values() for word in own}
    lone = sum(sizes[label] == 1 for label in phrases)
    if 2 * len(words) < len(phrases) < 4 * lone:
        example = max(phrases, key=lambda label: len(phrases[label]))
        raise unclear(f"the labels, such as {example!r}, may be lists of tags", "Each is one class")


def unclear(finding: str, otherwise: str) -> UserError:
    return UserError(
        f"{finding}. Say whether an image can have several labels, with --multi-label or "
        "--no-multi-label.",
        choices={"It can": {"multi-label": ""}, otherwise: {"no-multi-label": ""}},
    )


def with_tags(entries: Sequence[Entry], known: Collection[str] = ()) -> list[Entry]:
    """One entry an image, with its tags in one form. A `known` name is never taken apart."""
    labels = {entry.label for entry in entries if entry.label}
    is_repeated = len({(entry.path, entry.split) for entry in entries}) < len(entries)
    clear = [label for label in labels if re.search(r"[|;]|^[\[{]", label)]
    whole = {*known, *of_folders(entries), *(part for it in clear for part in listed_in(it))}
    whole |= labels.difference(clear) if is_repeated else set()
    tags = {label: [label] if label in whole else listed_in(label) for label in labels}
    if not is_repeated and all(len(own) < 2 for own in tags.values()):
        words = {label: LOOSE_SEPARATOR.split(label) for label in labels - whole - {*clear}}
        distinct = {word for own in words.values() for word in own}
        tags |= words if len(distinct) < len(words) or distinct <= whole else {}
    # A split with no label at all, such as a contest's test set, is unlabelled.
    labelled = {entry.split for entry in entries if entry.label}
    tidy = []
    for entry in entries:
        is_known = entry.label or (entry.may_be_untagged and entry.split in labelled)
        label = joined(tags.get(entry.label, ())) if is_known else ""
        tidy.append(replace(entry, label=label, may_be_untagged=False))
    return merged(tidy, (entry.path for entry in tidy))


def merged(entries: Sequence[Entry], images: Iterable[Hashable]) -> list[Entry]:
    """The first entry of each of the `images` in each split, with the tags of them all."""
    firsts: dict[Hashable, Entry] = {}
    for entry, image in zip(entries, images, strict=True):
        first = firsts.setdefault((image, entry.split), entry)
        if first is not entry and entry.label:
            tags = [*Labelling.tags_in(first.label), *Labelling.tags_in(entry.label)]
            firsts[image, entry.split] = replace(first, label=joined(tags))
    return list(firsts.values())
