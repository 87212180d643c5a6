"""Move away the tables, figures or report that a summary step is about to replace."""

from brainalign.study.summary_jobs import set_aside


def main(step: str, key: str, root: str) -> None:
    if folder := set_aside(step, key, root):
        print(f"The outdated tables, figures or report are now in {folder}.")
