rule score:
    """Fit and score the encoding models of one part of the grid."""
    input:
        wiring.inputs("score"),
    output:
        OUTPUTS["score"],
    log:
        log_pattern("score"),
    conda:
        "../envs/torch.yaml"
    threads: wiring.threads("score")
    resources:
        **wiring.resources("score"),
        gpu=1,
    params:
        fingerprint=wiring.fingerprint("score"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule ceiling:
    """Estimate an experiment's noise ceiling."""
    input:
        wiring.inputs("ceiling"),
    output:
        OUTPUTS["ceiling"],
    log:
        log_pattern("ceiling"),
    conda:
        "../envs/torch.yaml"
    threads: wiring.threads("ceiling")
    resources:
        **wiring.resources("ceiling"),
    params:
        fingerprint=wiring.fingerprint("ceiling"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule geometry:
    """Compare representations by CKA and Gromov-Wasserstein."""
    input:
        wiring.inputs("geometry"),
    output:
        OUTPUTS["geometry"],
    log:
        log_pattern("geometry"),
    conda:
        "../envs/analysis.yaml"
    threads: 1
    resources:
        **wiring.resources("geometry"),
    params:
        fingerprint=wiring.fingerprint("geometry"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"
