import sys

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(workflow.current_basedir.join("workflow/scripts")))


include: "rules/common.smk"


report: "workflow/report/workflow.rst"


rule all:
    """Tables, figures and the report."""
    default_target: True
    input:
        summaries(COMPLETE, until="write_report"),


rule download:
    """Fetch every model and dataset, so that all later jobs run offline."""
    input:
        all_downloads(plan),


rule tables:
    """Scores, leaderboard, contrasts and claims."""
    input:
        summaries(COMPLETE, until="compute_statistics"),


rule figures:
    """The tables, and figures and brain maps."""
    input:
        summaries(COMPLETE, until="draw_figures"),


rule report:
    """The same as `all`."""
    input:
        summaries(COMPLETE, until="write_report"),


rule partial:
    """Tables, figures and a report of the results that are stored. It scores nothing."""
    input:
        summaries(PARTIAL, until="write_report"),


include: "rules/grid.smk"
include: "rules/download.smk"
include: "rules/import.smk"
include: "rules/splits.smk"
include: "rules/features.smk"
include: "rules/score.smk"
include: "rules/final_fit.smk"
include: "rules/summaries.smk"
