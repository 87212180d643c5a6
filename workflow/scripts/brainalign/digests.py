"""Short digests of plain values, and the random seeds that derive from them."""

import hashlib
import json


def digest(value: object, length: int = 16) -> str:
    """Return hexadecimal digits that depend on the value, but not on the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def derive_seed(*parts: object) -> int:
    """Return a seed that is the same on every machine, and differs when any part does."""
    return int(digest(parts, 8), 16)
