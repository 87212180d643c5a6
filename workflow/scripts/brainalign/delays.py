"""The default delays of a narrative, which both the cost estimates and the designs need."""

# The seconds after a word over which its response is modelled by default.
_RESPONSE_SECONDS = (2, 8)


def default_delays(tr: float) -> list[int]:
    """Every volume from the one that lies 2 s after a word to the one that lies 8 s after it."""
    first, last = (int(seconds / tr + 0.5) for seconds in _RESPONSE_SECONDS)
    return list(range(first, last + 1))
