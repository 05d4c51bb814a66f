"""The error that stands for a mistake the user can put right."""


class UserError(ValueError):
    """Names the file or option at fault and the way out. The command line exits with status 2."""
