wildcard_constraints:
    dataset="[^/]+",
    experiment="[^/]+",
    key="[^/]+",
    layer=r"all|\d+",
    model="[^/]+",
    position="[^/]+",
    punctuation="[^/]+",
    root=f"{COMPLETE}|{PARTIAL}",
    seed=r"\d+",
    subject="[^/]+",


rule download:
    """Fetch every model and dataset, so that all later jobs run offline."""
    input:
        wiring.downloads(),


rule tables:
    """Scores, leaderboard, contrasts and claims."""
    input:
        products("gather_tables", COMPLETE),
        products("test_effects", COMPLETE),


rule figures:
    """Figures and brain maps."""
    input:
        products("draw_figures", COMPLETE),


rule report:
    """One self-contained HTML file."""
    input:
        products("write_report", COMPLETE),


rule partial:
    """Tables, figures and a report of the results that are current. Scores nothing."""
    input:
        products("write_report", PARTIAL),


rule grid:
    """Print each experiment's axes, jobs and estimated cost."""
    log:
        log_pattern("grid"),
    localrule: True
    conda:
        "../envs/data.yaml"
    threads: 1
    resources:
        **wiring.resources("grid"),
    params:
        fingerprint=wiring.fingerprint("grid"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"
