"""What a step is told about its work."""

import hashlib
import json
from dataclasses import dataclass, field

from brainalign.aliases import Settings


@dataclass
class Job:
    step: str
    output: str
    fingerprint: str
    inputs: Settings
    settings: Settings
    # How the work is done, never what comes of it, so in no fingerprint.
    machine: Settings = field(default_factory=dict)


def digest(value: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def derive_seed(*parts: object) -> int:
    return int(digest(parts, 8), 16)
