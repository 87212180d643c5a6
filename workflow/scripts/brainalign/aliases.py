"""Type aliases."""

from typing import Any

Settings = dict[str, Any]
