"""What the spellings of a column's name, or of a label, have in common."""


def column_key(name: str) -> str:
    """Letter case, spaces and hyphens do not matter in the name of a column."""
    return "_".join(name.casefold().replace("-", " ").split())


def label_key(label: str) -> str:
    """`01`, `1` and a spreadsheet's `1.0` name the same run, fold, group or stimulus."""
    whole = label.removesuffix(".0")
    return str(int(whole)) if whole.isdecimal() else label
