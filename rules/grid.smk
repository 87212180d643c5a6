rule grid:
    """Print each experiment's axes, jobs and estimated cost."""
    log:
        "logs/grid.log",
    localrule: True
    conda:
        "../envs/data.yaml"
    params:
        overview=lambda wildcards: describe(plan),
    shell:
        "printf '%s\\n' {params.overview:q} | tee {log:q}"
