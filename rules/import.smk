rule import_stimuli:
    """Read and check the stimuli. `source` names the reader, its files and its options."""
    input:
        files=jobs.import_stimuli.user_files,
        downloads=jobs.import_stimuli.input("downloads"),
    output:
        stimuli=OUTPUTS["import_stimuli"],
    log:
        log_pattern("import_stimuli"),
    localrule: True
    conda:
        "../envs/data.yaml"
    resources:
        mem_mb=jobs.import_stimuli.mem_mb,
        runtime=jobs.import_stimuli.runtime,
    params:
        source=jobs.import_stimuli.setting("source"),
        launch=jobs.import_stimuli.launch,
    shell:
        "{params.launch} import_stimuli.py --log {log:q}"
        " --downloads {input.downloads:q}"
        " --source {params.source:q}"
        " --output {output.stimuli:q}"


rule import_subject:
    """Read and check one subject's responses."""
    input:
        files=jobs.import_subject.user_files,
        downloads=jobs.import_subject.input("downloads"),
        stimuli=jobs.import_subject.input("stimuli"),
    output:
        recording=OUTPUTS["import_subject"],
    log:
        log_pattern("import_subject"),
    group:
        "import"
    conda:
        "../envs/data.yaml"
    resources:
        mem_mb=jobs.import_subject.mem_mb,
        runtime=jobs.import_subject.runtime,
    params:
        source=jobs.import_subject.setting("source"),
        launch=jobs.import_subject.launch,
    shell:
        "{params.launch} import_subject.py --log {log:q}"
        " --downloads {input.downloads:q} --stimuli {input.stimuli:q}"
        " --source {params.source:q}"
        " --output {output.recording:q}"


rule simulate_subject:
    """Simulate one subject from a model's layer."""
    input:
        stimuli=jobs.simulate_subject.input("stimuli"),
        features=jobs.simulate_subject.input("features"),
    output:
        recording=OUTPUTS["simulate_subject"],
    log:
        log_pattern("simulate_subject"),
    localrule: True
    conda:
        "../envs/data.yaml"
    resources:
        mem_mb=jobs.simulate_subject.mem_mb,
        runtime=jobs.simulate_subject.runtime,
    params:
        planted=jobs.simulate_subject.setting("planted"),
        subject=jobs.simulate_subject.setting("subject"),
        seed=jobs.simulate_subject.setting("seed"),
        launch=jobs.simulate_subject.launch,
    shell:
        "{params.launch} simulate_subject.py --log {log:q}"
        " --stimuli {input.stimuli:q} --features {input.features:q}"
        " --planted {params.planted:q} --subject {params.subject:q} --seed {params.seed:q}"
        " --output {output.recording:q}"
