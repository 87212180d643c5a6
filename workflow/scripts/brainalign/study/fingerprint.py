"""Digests of the code that a step uses and of the files that it reads."""

import ast
import hashlib
import os
from functools import cache
from pathlib import Path

from brainalign.job import digest
from brainalign.layout import ROOT

_SCRIPTS = ROOT / "workflow/scripts"
_LARGEST_HASHED = 1_000_000


@cache
def code_digest(step: str) -> str:
    """Covers every module that the step imports, however indirectly, and templates beside them."""
    pending, modules = [f"brainalign.steps.{step}"], {}
    while pending:
        name = pending.pop()
        if name not in modules and (parsed := _parse(name)):
            modules[name] = parsed[0]
            pending += parsed[1]
    return digest(modules)


@cache
def _parse(module: str) -> tuple[str, list[str]] | None:
    """A digest that comments, docstrings and formatting leave alone, and the module's imports."""
    path = _SCRIPTS / f"{module.replace('.', '/')}.py"
    if not path.is_file():
        return None
    tree, imports = ast.parse(path.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("brainalign"):
            imports += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    templates = [t.read_text("utf-8") for t in sorted(path.parent.glob(f"{path.stem}.*.j2"))]
    return digest([ast.dump(tree), templates]), imports


def file_signature(path: str) -> str:
    """Small files by content. Large ones by size and time, as Snakemake has them."""
    status = os.stat(path)
    if status.st_size > _LARGEST_HASHED:
        return f"{status.st_size}@{status.st_mtime_ns}"
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
