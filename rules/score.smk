rule fit_controls:
    """Fit the controls alone by banded ridge. Every model's joint fit builds on the result."""
    input:
        control_features=jobs.fit_controls.input("control_features"),
        stimuli=jobs.fit_controls.input("stimuli"),
        folds=jobs.fit_controls.input("folds"),
        recordings=jobs.fit_controls.input("recordings"),
        splits=jobs.fit_controls.input("splits"),
    output:
        scores=OUTPUTS["fit_controls"],
    log:
        log_pattern("fit_controls"),
    conda:
        "../envs/torch.yaml"
    threads: jobs.fit_controls.threads
    resources:
        **gpu_resources(state),
        mem_mb=jobs.fit_controls.mem_mb,
        runtime=jobs.fit_controls.runtime,
    params:
        controls=jobs.fit_controls.setting("controls"),
        metrics=jobs.fit_controls.setting("metrics"),
        ridge=jobs.fit_controls.setting("ridge"),
        targets=jobs.fit_controls.setting("targets"),
        confounding=jobs.fit_controls.setting("confounding"),
        machine=machine,
        launch=jobs.fit_controls.launch,
    shell:
        "{params.launch} fit_controls.py --log {log:q}"
        " --control-features {input.control_features:q} --stimuli {input.stimuli:q}"
        " --folds {input.folds:q} --recordings {input.recordings:q} --splits {input.splits:q}"
        " --controls {params.controls:q} --metrics {params.metrics:q} --ridge {params.ridge:q}"
        " --targets {params.targets:q} --confounding {params.confounding:q}"
        " --machine {params.machine:q}"
        " --output {output.scores:q}"


rule score:
    """Fit and score one part of the grid. A narrative's `features` are its design, and the
    baselines have none. Only the metrics of a joint fit need the two inputs of the controls."""
    input:
        features=jobs.score.input("features"),
        control_features=jobs.score.input("control_features"),
        control_fit=jobs.score.input("control_fit"),
        stimuli=jobs.score.input("stimuli"),
        folds=jobs.score.input("folds"),
        recordings=jobs.score.input("recordings"),
        splits=jobs.score.input("splits"),
    output:
        scores=OUTPUTS["score"],
    log:
        log_pattern("score"),
    conda:
        "../envs/torch.yaml"
    threads: jobs.score.threads
    resources:
        **gpu_resources(state),
        mem_mb=jobs.score.mem_mb,
        runtime=jobs.score.runtime,
    params:
        condition=jobs.score.setting("condition"),
        layers=jobs.score.setting("layers"),
        controls=jobs.score.setting("controls"),
        metrics=jobs.score.setting("metrics"),
        ridge=jobs.score.setting("ridge"),
        targets=jobs.score.setting("targets"),
        confounding=jobs.score.setting("confounding"),
        response_pca=jobs.score.setting("response_pca"),
        searchlight=jobs.score.setting("searchlight"),
        seed=jobs.score.setting("seed"),
        machine=machine,
        launch=jobs.score.launch,
    shell:
        "{params.launch} score.py --log {log:q}"
        " --features {input.features:q} --stimuli {input.stimuli:q} --folds {input.folds:q}"
        " --control-features {input.control_features:q} --control-fit {input.control_fit:q}"
        " --recordings {input.recordings:q} --splits {input.splits:q}"
        " --condition {params.condition:q} --layers {params.layers:q} --metrics {params.metrics:q}"
        " --controls {params.controls:q} --ridge {params.ridge:q} --targets {params.targets:q}"
        " --confounding {params.confounding:q} --response-pca {params.response_pca:q}"
        " --searchlight {params.searchlight:q} --seed {params.seed:q} --machine {params.machine:q}"
        " --output {output.scores:q}"


rule geometry:
    """Compare a model's layers with the responses by CKA and Gromov-Wasserstein."""
    input:
        features=jobs.geometry.input("features"),
        folds=jobs.geometry.input("folds"),
        recordings=jobs.geometry.input("recordings"),
        splits=jobs.geometry.input("splits"),
    output:
        scores=OUTPUTS["geometry"],
    log:
        log_pattern("geometry"),
    conda:
        "../envs/analysis.yaml"
    resources:
        mem_mb=jobs.geometry.mem_mb,
        runtime=jobs.geometry.runtime,
    params:
        condition=jobs.geometry.setting("condition"),
        layers=jobs.geometry.setting("layers"),
        metrics=jobs.geometry.setting("metrics"),
        targets=jobs.geometry.setting("targets"),
        geometry=jobs.geometry.setting("geometry"),
        seed=jobs.geometry.setting("seed"),
        launch=jobs.geometry.launch,
    shell:
        "{params.launch} geometry.py --log {log:q}"
        " --features {input.features:q} --folds {input.folds:q} --recordings {input.recordings:q}"
        " --splits {input.splits:q}"
        " --condition {params.condition:q} --layers {params.layers:q} --metrics {params.metrics:q}"
        " --targets {params.targets:q} --geometry {params.geometry:q} --seed {params.seed:q}"
        " --output {output.scores:q}"


rule ceiling:
    """Estimate an experiment's noise ceiling."""
    input:
        folds=jobs.ceiling.input("folds"),
        recordings=jobs.ceiling.input("recordings"),
        splits=jobs.ceiling.input("splits"),
    output:
        scores=OUTPUTS["ceiling"],
    log:
        log_pattern("ceiling"),
    conda:
        "../envs/torch.yaml"
    threads: jobs.ceiling.threads
    resources:
        mem_mb=jobs.ceiling.mem_mb,
        runtime=jobs.ceiling.runtime,
    params:
        method=jobs.ceiling.setting("method"),
        ridge=jobs.ceiling.setting("ridge"),
        targets=jobs.ceiling.setting("targets"),
        launch=jobs.ceiling.launch,
    shell:
        "{params.launch} ceiling.py --log {log:q}"
        " --folds {input.folds:q} --recordings {input.recordings:q} --splits {input.splits:q}"
        " --method {params.method:q} --ridge {params.ridge:q} --targets {params.targets:q}"
        " --output {output.scores:q}"
