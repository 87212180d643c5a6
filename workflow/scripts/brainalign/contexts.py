"""Context lengths. They count words, except for `max`, which is the model's own window."""

LONGEST_CONTEXT = 10_000
# Stands for `max` wherever contexts are numbers, so that it sorts after every other length.
MAX_CONTEXT = 1_000_000


def context_label(context: int) -> int | str | None:
    """Return a context as study files and tables have it. 0 means that none applies."""
    return "max" if context == MAX_CONTEXT else int(context) or None


def context_number(label: int | float | str | None) -> int:
    """Undo `context_label`. NaN, as in a table, also means that no context applies."""
    if label is None or label != label:
        return 0
    return MAX_CONTEXT if label == "max" else int(label)


def context_in_words(context: int) -> str:
    """Such as "10 words"."""
    return "the model's whole window" if context == MAX_CONTEXT else f"{context} words"
