# Both rules read a model's `scores` of all subjects, by which each fold chooses its layer.
rule test_targets:
    """Test each target at the layer that each fold chose, and keep any held-out predictions."""
    input:
        scores=jobs.test_targets.input("scores"),
        features=jobs.test_targets.input("features"),
        control_features=jobs.test_targets.input("control_features"),
        stimuli=jobs.test_targets.input("stimuli"),
        folds=jobs.test_targets.input("folds"),
        recordings=jobs.test_targets.input("recordings"),
        splits=jobs.test_targets.input("splits"),
    output:
        tests=OUTPUTS["test_targets"],
    log:
        log_pattern("test_targets"),
    conda:
        "../envs/torch.yaml"
    threads: jobs.test_targets.threads
    resources:
        **gpu_resources(state),
        mem_mb=jobs.test_targets.mem_mb,
        runtime=jobs.test_targets.runtime,
    params:
        model=jobs.test_targets.setting("model"),
        controls=jobs.test_targets.setting("controls"),
        metrics=jobs.test_targets.setting("metrics"),
        ridge=jobs.test_targets.setting("ridge"),
        targets=jobs.test_targets.setting("targets"),
        confounding=jobs.test_targets.setting("confounding"),
        keep_predictions=jobs.test_targets.setting("keep_predictions"),
        seed=jobs.test_targets.setting("seed"),
        machine=machine,
        launch=jobs.test_targets.launch,
    shell:
        "{params.launch} test_targets.py --log {log:q}"
        " --scores {input.scores:q} --features {input.features:q}"
        " --control-features {input.control_features:q} --stimuli {input.stimuli:q}"
        " --folds {input.folds:q} --recordings {input.recordings:q} --splits {input.splits:q}"
        " --model {params.model:q} --controls {params.controls:q} --metrics {params.metrics:q}"
        " --ridge {params.ridge:q} --targets {params.targets:q}"
        " --confounding {params.confounding:q} --keep-predictions {params.keep_predictions:q}"
        " --seed {params.seed:q} --machine {params.machine:q}"
        " --output {output.tests:q}"


rule fit_weights:
    """Fit one model to all rows outside `test_runs`, at the layer that most folds chose."""
    input:
        scores=jobs.fit_weights.input("scores"),
        features=jobs.fit_weights.input("features"),
        downloads=jobs.fit_weights.input("downloads"),
        folds=jobs.fit_weights.input("folds"),
        recordings=jobs.fit_weights.input("recordings"),
        splits=jobs.fit_weights.input("splits"),
    output:
        weights=OUTPUTS["fit_weights"],
    log:
        log_pattern("fit_weights"),
    conda:
        "../envs/torch.yaml"
    threads: jobs.fit_weights.threads
    resources:
        **gpu_resources(state),
        mem_mb=jobs.fit_weights.mem_mb,
        runtime=jobs.fit_weights.runtime,
    params:
        model=jobs.fit_weights.setting("model"),
        source=jobs.fit_weights.setting("source"),
        components=jobs.fit_weights.setting("components"),
        folding=jobs.fit_weights.setting("folding"),
        splitting=jobs.fit_weights.setting("splitting"),
        ridge=jobs.fit_weights.setting("ridge"),
        targets=jobs.fit_weights.setting("targets"),
        seed=jobs.fit_weights.setting("seed"),
        machine=machine,
        launch=jobs.fit_weights.launch,
    shell:
        "{params.launch} fit_weights.py --log {log:q}"
        " --scores {input.scores:q} --features {input.features:q} --downloads {input.downloads:q}"
        " --folds {input.folds:q} --recordings {input.recordings:q} --splits {input.splits:q}"
        " --model {params.model:q} --source {params.source:q} --components {params.components:q}"
        " --splitting {params.splitting:q} --ridge {params.ridge:q} --targets {params.targets:q}"
        " --folding {params.folding:q} --seed {params.seed:q} --machine {params.machine:q}"
        " --output {output.weights:q}"
