rule download_data:
    """Fetch one file of a dataset."""
    input:
        wiring.inputs("download_data"),
    output:
        directory(OUTPUTS["download_data"]),
    log:
        log_pattern("download_data"),
    priority: 2
    localrule: True
    conda:
        "../envs/data.yaml"
    threads: 1
    resources:
        **wiring.resources("download_data"),
    params:
        fingerprint=wiring.fingerprint("download_data"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule download_model:
    """Fetch one model and pin its revision."""
    input:
        wiring.inputs("download_model"),
    output:
        OUTPUTS["download_model"],
    log:
        log_pattern("download_model"),
    priority: 1
    localrule: True
    conda:
        "../envs/data.yaml"
    threads: 1
    resources:
        **wiring.resources("download_model"),
    params:
        fingerprint=wiring.fingerprint("download_model"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"
