"""What can go wrong through no fault of the program."""


class InputError(ValueError):
    """Bad input. The message names the file or value, the cause and the remedy."""
