rule plan_folds:
    """Assign the stimuli to folds. Experiments with the same settings share the result."""
    input:
        stimuli=jobs.plan_folds.input("stimuli"),
    output:
        folds=OUTPUTS["plan_folds"],
    log:
        log_pattern("plan_folds"),
    localrule: True
    conda:
        "../envs/data.yaml"
    resources:
        mem_mb=jobs.plan_folds.mem_mb,
        runtime=jobs.plan_folds.runtime,
    params:
        folding=jobs.plan_folds.setting("folding"),
        seed=jobs.plan_folds.setting("seed"),
        launch=jobs.plan_folds.launch,
    shell:
        "{params.launch} plan_folds.py --log {log:q}"
        " --stimuli {input.stimuli:q}"
        " --folding {params.folding:q} --seed {params.seed:q}"
        " --output {output.folds:q}"


rule split_rows:
    """Split the rows of one subject, or of all, into training and test rows for each fold."""
    input:
        folds=jobs.split_rows.input("folds"),
        recordings=jobs.split_rows.input("recordings"),
    output:
        splits=OUTPUTS["split_rows"],
    log:
        log_pattern("split_rows"),
    localrule: True
    conda:
        "../envs/data.yaml"
    resources:
        mem_mb=jobs.split_rows.mem_mb,
        runtime=jobs.split_rows.runtime,
    params:
        splitting=jobs.split_rows.setting("splitting"),
        seed=jobs.split_rows.setting("seed"),
        launch=jobs.split_rows.launch,
    shell:
        "{params.launch} split_rows.py --log {log:q}"
        " --folds {input.folds:q} --recordings {input.recordings:q}"
        " --splitting {params.splitting:q} --seed {params.seed:q}"
        " --output {output.splits:q}"


rule check_data:
    """Check each experiment's settings against its data, before any model is loaded."""
    input:
        stimuli=data_check.stimuli,
        folds=data_check.folds,
        recordings=data_check.recordings,
        splits=data_check.splits,
    output:
        markers=touch(data_check.markers),
    log:
        "logs/check_data.log",
    localrule: True
    conda:
        "../envs/data.yaml"
    params:
        experiments=lambda wildcards: as_json(data_check.experiments),
        launch=untracked(launch_command(state)),
    shell:
        "{params.launch} check_data.py --log {log:q} --experiments {params.experiments:q}"
