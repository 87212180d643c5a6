"""All that the workflow reads from Snakemake beyond what its manual shows.

tests/test_snakemake_options.py fails if one of these attributes goes or changes its meaning.
"""

from dataclasses import dataclass
from typing import Any


@dataclass
class SnakemakeState:
    """How Snakemake was called."""

    # Those of --configfile, and of any `configfile:` directive before this workflow.
    config_files: list[str]
    is_module: bool
    # Whether a module's `prefix` or `replace_prefix` would move its files.
    moves_paths: bool
    uses_conda: bool
    # The entry `gpu_partition` of the profile's `default-resources`.
    gpu_partition: str | None


def read_state(workflow: Any) -> SnakemakeState:
    """Read the state from the Snakefile's global `workflow`."""
    paths, defaults = workflow.modifier.path_modifier, workflow.resource_settings.default_resources
    partition = defaults.get("gpu_partition").raw if defaults else None
    return SnakemakeState(
        config_files=[str(path) for path in workflow.configfiles],
        is_module=workflow.modifier.parent_modifier is not None,
        moves_paths=bool(paths.prefix or paths._prefix_replacements),
        uses_conda="conda" in map(str, workflow.deployment_settings.deployment_method),
        gpu_partition=None if partition is None else str(partition),
    )
