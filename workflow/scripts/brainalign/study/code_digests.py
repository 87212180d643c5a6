"""The digest of the code that a job runs, less everything that cannot change its result."""

import ast
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from brainalign.digests import digest
from brainalign.layout import SCRIPTS
from brainalign.study.file_digests import file_state, remembered

# The study reaches a job as settings, whose values are in its key. The others only talk or refuse.
_WITHOUT_EFFECT = ("study", "errors", "limits", "progress")
_MESSAGES = ("UserError", "ValueError", "print")


def code_files(script: str, modules: Iterable[str] = ()) -> dict[Path, str]:
    """Find a script, the modules, and all that they import. Return each file's digest.

    Imports are followed in the form `from brainalign… import …`.
    """
    pending, files = [SCRIPTS / f"{script}.py", *map(_path_of, modules)], {}
    while pending:
        if (path := pending.pop()) in files or not path.is_file():
            continue
        files[path], imported = remembered(path, file_state(__file__), partial(_summary, path))
        pending += [_path_of(name) for name in imported]
        for template in path.parent.glob(f"{path.stem}.*.j2"):
            files[template] = digest(template.read_text("utf-8"))
    return files


def code_digest(files: dict[Path, str]) -> str:
    """Combine what `code_files` found, wherever the workflow is installed."""
    return digest({str(path.relative_to(SCRIPTS)): part for path, part in files.items()})


def _path_of(module: str) -> Path:
    return SCRIPTS / f"{module.replace('.', '/')}.py"


def _summary(path: Path) -> tuple[str, list[str]]:
    """One file's digest, and the names of the modules that it may import."""
    tree, imported = ast.parse(path.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("brainalign"):
            names = [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
            imported += [name for name in names if _has_effect(name)]
    tree = _WithoutMessages().visit(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            _blank_unused_text(node)
    return digest(_plain(tree)), imported


def _has_effect(module: str) -> bool:
    return "." in module and module.split(".")[1] not in _WITHOUT_EFFECT


class _WithoutMessages(ast.NodeTransformer):
    """Drops docstrings, the text of errors and progress lines, and descriptions of settings."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name in _MESSAGES:
            node.args = []
        elif name == "Field":
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "description"]
        return self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.module == "brainalign.errors" else node


def _blank_unused_text(function: ast.FunctionDef) -> None:
    """Without the messages, a variable that only held part of one is no longer read."""
    nodes = list(ast.walk(function))
    read = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) if name not in read and _is_text(
                node.value
            ):
                node.value = ast.Constant("")


def _is_text(node: ast.expr) -> bool:
    if isinstance(node, ast.IfExp):
        return _is_text(node.body) and _is_text(node.orelse)
    return isinstance(node, ast.JoinedStr | ast.Constant)


def _plain(node: object) -> object:
    """A tree as lists. Empty parts go, since versions of Python differ in which they have."""
    if isinstance(node, ast.JoinedStr):
        node = ["f", *(part for part in node.values if getattr(part, "value", None) != "")]
    if isinstance(node, list):
        return [*map(_plain, node)]
    if not isinstance(node, ast.AST):
        return repr(node)
    parts = {name: _plain(part) for name, part in ast.iter_fields(node) if part not in (None, [])}
    return [type(node).__name__, parts]
