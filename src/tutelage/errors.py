"""The error that stands for a mistake the user can put right."""

from collections.abc import Mapping

from tutelage._nouns import worded


class UserError(ValueError):
    """Names the file or option at fault and the way out. The command line exits with status 2."""

    def __init__(
        self,
        *message: object,
        retry: Mapping[str, str] | None = None,
        choices: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        super().__init__(*(worded(it) if isinstance(it, str) else it for it in message))
        self.retry = retry or {}
        """Options with which the same command would work."""
        self.choices = dict(choices or {})
        """Where the input can be read in several ways, each in words and the options for it."""


def first_line(error: BaseException) -> str:
    """Of a library's error, to quote in ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
