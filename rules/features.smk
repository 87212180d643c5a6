rule extract:
    """Run the stimuli through one model in one condition."""
    input:
        wiring.inputs("extract"),
    output:
        OUTPUTS["extract"],
    log:
        log_pattern("extract"),
    conda:
        "../envs/torch.yaml"
    threads: 4
    resources:
        **wiring.resources("extract"),
        gpu=1,
    params:
        fingerprint=wiring.fingerprint("extract"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule design:
    """Reduce a narrative's word features and resample them to volumes."""
    input:
        wiring.inputs("design"),
    output:
        OUTPUTS["design"],
    log:
        log_pattern("design"),
    conda:
        "../envs/data.yaml"
    threads: wiring.threads("design")
    resources:
        **wiring.resources("design"),
    params:
        fingerprint=wiring.fingerprint("design"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"
