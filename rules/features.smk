rule extract:
    """Run the stimuli through one text model in one condition, for its states, its surprisal or
    its input embeddings. `files` are a local model's."""
    input:
        files=jobs.extract.user_files,
        downloads=jobs.extract.input("downloads"),
        stimuli=jobs.extract.input("stimuli"),
        checked=jobs.extract.checked,
    output:
        features=OUTPUTS["extract"],
    log:
        log_pattern("extract"),
    conda:
        "../envs/torch.yaml"
    threads: jobs.extract.threads
    resources:
        **gpu_resources(state),
        mem_mb=jobs.extract.mem_mb,
        runtime=jobs.extract.runtime,
    params:
        checkpoint=jobs.extract.setting("checkpoint"),
        extraction=jobs.extract.setting("extraction"),
        layers=jobs.extract.setting("layers"),
        measure=jobs.extract.setting("measure"),
        position=jobs.extract.setting("position"),
        punctuation=jobs.extract.setting("punctuation"),
        scenario=jobs.extract.setting("scenario"),
        weight_seed=jobs.extract.setting("weight_seed"),
        shuffle_seed=jobs.extract.setting("shuffle_seed"),
        machine=machine,
        launch=jobs.extract.launch,
    shell:
        "{params.launch} extract.py --log {log:q}"
        " --downloads {input.downloads:q} --stimuli {input.stimuli:q}"
        " --checkpoint {params.checkpoint:q} --extraction {params.extraction:q}"
        " --layers {params.layers:q} --measure {params.measure:q}"
        " --position {params.position:q} --punctuation {params.punctuation:q}"
        " --scenario {params.scenario:q} --weight-seed {params.weight_seed:q}"
        " --shuffle-seed {params.shuffle_seed:q} --machine {params.machine:q}"
        " --output {output.features:q}"


rule import_features:
    """Read and check a user's own features."""
    input:
        files=jobs.import_features.user_files,
        stimuli=jobs.import_features.input("stimuli"),
    output:
        features=OUTPUTS["import_features"],
    log:
        log_pattern("import_features"),
    localrule: True
    conda:
        "../envs/data.yaml"
    resources:
        mem_mb=jobs.import_features.mem_mb,
        runtime=jobs.import_features.runtime,
    params:
        path=jobs.import_features.setting("path"),
        files=jobs.import_features.setting("files"),
        rate=jobs.import_features.setting("rate"),
        launch=jobs.import_features.launch,
    shell:
        "{params.launch} import_features.py --log {log:q}"
        " --stimuli {input.stimuli:q}"
        " --path {params.path:q} --files {params.files:q} --rate {params.rate:q}"
        " --output {output.features:q}"


rule look_up_words:
    """Look up each word's frequency, or its static vector in `files`."""
    input:
        files=jobs.look_up_words.user_files,
        stimuli=jobs.look_up_words.input("stimuli"),
    output:
        features=OUTPUTS["look_up_words"],
    log:
        log_pattern("look_up_words"),
    localrule: True
    conda:
        "../envs/data.yaml"
    resources:
        mem_mb=jobs.look_up_words.mem_mb,
        runtime=jobs.look_up_words.runtime,
    params:
        predictor=jobs.look_up_words.setting("predictor"),
        launch=jobs.look_up_words.launch,
    shell:
        "{params.launch} look_up_words.py --log {log:q}"
        " --stimuli {input.stimuli:q}"
        " --predictor {params.predictor:q}"
        " --output {output.features:q}"


rule design:
    """Resample a narrative's word features to volumes, after any reduction by PCA."""
    input:
        features=jobs.design.input("features"),
        folds=jobs.design.input("folds"),
    output:
        design=OUTPUTS["design"],
    log:
        log_pattern("design"),
    conda:
        "../envs/data.yaml"
    threads: jobs.design.threads
    resources:
        mem_mb=jobs.design.mem_mb,
        runtime=jobs.design.runtime,
    params:
        components=jobs.design.setting("components"),
        layers=jobs.design.setting("layers"),
        launch=jobs.design.launch,
    shell:
        "{params.launch} design.py --log {log:q}"
        " --features {input.features:q} --folds {input.folds:q}"
        " --components {params.components:q} --layers {params.layers:q}"
        " --output {output.design:q}"
