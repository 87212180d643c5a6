rule gather_tables:
    """Collect all scores."""
    input:
        wiring.inputs("gather_tables"),
    output:
        OUTPUTS["gather_tables"],
        [
            report(path, caption="../workflow/report/tables.rst", category="Tables")
            for path in products("gather_tables")
        ],
    log:
        log_pattern("gather_tables"),
    conda:
        "../envs/analysis.yaml"
    threads: 1
    resources:
        **wiring.resources("gather_tables"),
    params:
        fingerprint=wiring.fingerprint("gather_tables"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule test_effects:
    """Compute the leaderboard, the contrasts and the claims."""
    input:
        wiring.inputs("test_effects"),
    output:
        OUTPUTS["test_effects"],
        [
            report(path, caption="../workflow/report/tables.rst", category="Tables")
            for path in products("test_effects")
        ],
    log:
        log_pattern("test_effects"),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    threads: 1
    resources:
        **wiring.resources("test_effects"),
    params:
        fingerprint=wiring.fingerprint("test_effects"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule draw_figures:
    """Draw the figures and write the brain maps."""
    input:
        wiring.inputs("draw_figures"),
    output:
        OUTPUTS["draw_figures"],
        report(
            directory("{root}/figures"),
            patterns=["{experiment}/{figure}.png"],
            caption="../workflow/report/figures.rst",
            category="Figures",
            subcategory="{experiment}",
        ),
        directory("{root}/maps"),
    log:
        log_pattern("draw_figures"),
    conda:
        "../envs/analysis.yaml"
    threads: 1
    resources:
        **wiring.resources("draw_figures"),
    params:
        fingerprint=wiring.fingerprint("draw_figures"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule write_report:
    """Write the HTML report."""
    input:
        wiring.inputs("write_report"),
    output:
        OUTPUTS["write_report"],
        report("{root}/report.html", caption="../workflow/report/report.rst", category="Findings"),
    log:
        log_pattern("write_report"),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    threads: 1
    resources:
        **wiring.resources("write_report"),
    params:
        fingerprint=wiring.fingerprint("write_report"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"
