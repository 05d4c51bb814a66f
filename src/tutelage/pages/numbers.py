"""Shares, sizes and times as text."""

UNKNOWN = "n/a"


def percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share:.1%}"


def with_interval(share: float | None, interval: tuple[float, float] | None) -> str:
    return percent(share) + (" ({:.1%} to {:.1%})".format(*interval) if interval else "")


def size(count: int) -> str:
    return f"{count / 1e6:,.2f} MB" if count < 1e7 else f"{count / 1e6:,.0f} MB"


def latency(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    return f"{milliseconds:.2f} ms" if milliseconds < 10 else f"{milliseconds:,.0f} ms"


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"
