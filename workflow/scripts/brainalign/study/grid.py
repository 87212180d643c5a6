"""The overview that `snakemake grid` prints."""

from collections import Counter

from brainalign.aliases import Settings
from brainalign.errors import listing
from brainalign.study.costs import Costs
from brainalign.study.plan import Node, Plan


def describe(plan: Plan) -> str:
    costs, lines = Costs(plan), []
    done = {node.output for node in plan.nodes.values() if node.is_current()}

    def summary(nodes: list[Node]) -> list[str]:
        steps = Counter(node.job.step for node in nodes)
        left = [node for node in nodes if node.output not in done]
        work = [node for node in left if not node.job.step.startswith("download")]
        hours = sum(costs.of(node).seconds for node in work) / 3600
        disk = sum(costs.of(node).disk for node in nodes) / 1e9
        return [
            f"  jobs         {len(nodes):,}, of which {len(nodes) - len(left):,} are done",
            f"               ({', '.join(f'{count:,} {step}' for step, count in steps.items())})",
            f"  estimate     {disk:,.2f} GB of disk; {hours:,.2f} CPU core-hours still to run",
        ]

    for name, experiment in plan.study["experiments"].items():
        lines += [f"experiment {name}, on dataset {experiment['dataset']}"]
        lines += [*_axes(plan, experiment), *summary(_with_upstream(plan.results[name])), ""]
    everything = _with_upstream([node for nodes in plan.results.values() for node in nodes])
    lines += ["whole study, with shared jobs counted once", *summary(everything), ""]
    lines += [
        "Estimates are rough, leave out downloads, and assume typical data until it is imported."
    ]
    return "\n".join(lines)


def _axes(plan: Plan, experiment: Settings) -> list[str]:
    subjects = plan.study["datasets"][experiment["dataset"]]["subjects"]
    cells, unknown = 0, set()
    for condition in plan.conditions(experiment):
        depth = plan.shape(condition.model).depth
        if depth is None and experiment["layers"] == "all":
            unknown.add(condition.model)
        layers = range(13 if depth is None else depth + 1)
        own = "features" in plan.study["models"][condition.model]
        contexts = 1 if own else len(experiment.get("context", [1]))
        count = len(layers if experiment["layers"] == "all" or depth == 0 else experiment["layers"])
        cells += count * contexts * len(subjects)
    keys = (
        "models",
        "subjects",
        "layers",
        "position",
        "punctuation",
        "context",
        "units",
        "metrics",
        "split",
    )
    axes = experiment | {"subjects": subjects}
    lines = [
        f"  {key:<13}{axes[key] if isinstance(axes[key], str) else listing(axes[key], 30)}"
        for key in keys
        if key in axes
    ]
    guess = f", taking a depth of 12 for {listing(sorted(unknown))}" if unknown else ""
    return [*lines, f"  cells        {cells:,}{guess}"]


def _with_upstream(nodes: list[Node]) -> list[Node]:
    found: dict[str, Node] = {}

    def visit(node: Node) -> None:
        if node.output not in found:
            for source in node.upstream:
                visit(source)
            found[node.output] = node

    for node in nodes:
        visit(node)
    return list(found.values())
