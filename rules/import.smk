# These come first, so that a mistake in the data shows before any model loads.
rule import_stimuli:
    """Read and check the stimuli."""
    input:
        wiring.inputs("import_stimuli"),
    output:
        OUTPUTS["import_stimuli"],
    log:
        log_pattern("import_stimuli"),
    priority: 2
    localrule: True
    conda:
        "../envs/data.yaml"
    threads: 1
    resources:
        **wiring.resources("import_stimuli"),
    params:
        fingerprint=wiring.fingerprint("import_stimuli"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule import_subject:
    """Read and check one subject's responses."""
    input:
        wiring.inputs("import_subject"),
    output:
        OUTPUTS["import_subject"],
    log:
        log_pattern("import_subject"),
    priority: 2
    group:
        "import"
    conda:
        "../envs/data.yaml"
    threads: 1
    resources:
        **wiring.resources("import_subject"),
    params:
        fingerprint=wiring.fingerprint("import_subject"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule import_features:
    """Read and check a user's own feature array."""
    input:
        wiring.inputs("import_features"),
    output:
        OUTPUTS["import_features"],
    log:
        log_pattern("import_features"),
    priority: 2
    localrule: True
    conda:
        "../envs/data.yaml"
    threads: 1
    resources:
        **wiring.resources("import_features"),
    params:
        fingerprint=wiring.fingerprint("import_features"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule plan_folds:
    """Check an experiment's folds and write them down."""
    input:
        wiring.inputs("plan_folds"),
    output:
        OUTPUTS["plan_folds"],
    log:
        log_pattern("plan_folds"),
    priority: 2
    localrule: True
    conda:
        "../envs/data.yaml"
    threads: 1
    resources:
        **wiring.resources("plan_folds"),
    params:
        fingerprint=wiring.fingerprint("plan_folds"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"


rule simulate_subject:
    """Simulate one subject from a model's layer."""
    input:
        wiring.inputs("simulate_subject"),
    output:
        OUTPUTS["simulate_subject"],
    log:
        log_pattern("simulate_subject"),
    localrule: True
    conda:
        "../envs/data.yaml"
    threads: 1
    resources:
        **wiring.resources("simulate_subject"),
    params:
        fingerprint=wiring.fingerprint("simulate_subject"),
    shell:
        "run_step {log:q} {params.fingerprint} {threads}"
