"""The one error that is the user's to mend."""


class InputError(Exception):
    """Bad input or configuration. The message names the cause; the command exits with 2."""
