import sys

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(workflow.current_basedir.join("workflow/scripts")))

from brainalign.layout import COMPLETE, OUTPUTS, PARTIAL, log_pattern, products
from brainalign.study.wiring import Wiring

# The study is what --configfile names, or else config/config.yaml beside the main Snakefile.
wiring = Wiring(workflow)
shell.prefix(wiring.shell_prefix())


report: "workflow/report/workflow.rst"


onstart:
    wiring.start()


rule all:
    """Tables, figures and the report."""
    input:
        products("write_report", COMPLETE),


include: "rules/targets.smk"
include: "rules/download.smk"
include: "rules/import.smk"
include: "rules/features.smk"
include: "rules/score.smk"
include: "rules/gather.smk"
