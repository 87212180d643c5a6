rule download_data:
    """Fetch one file of a dataset."""
    output:
        folder=directory(OUTPUTS["download_data"]),
    log:
        log_pattern("download_data"),
    wildcard_constraints:
        key="[^/]+",
    localrule: True
    conda:
        "../envs/data.yaml"
    resources:
        mem_mb=jobs.download_data.mem_mb,
        runtime=jobs.download_data.runtime,
    params:
        download=jobs.download_data.setting("download"),
        launch=jobs.download_data.launch,
    shell:
        "{params.launch} download_data.py --log {log:q}"
        " --download {params.download:q}"
        " --output {output.folder:q}"


rule download_model:
    """Fetch one model into the Hugging Face cache, and record its revision."""
    output:
        record=OUTPUTS["download_model"],
    log:
        log_pattern("download_model"),
    wildcard_constraints:
        key="[^/]+",
    localrule: True
    conda:
        "../envs/data.yaml"
    resources:
        mem_mb=jobs.download_model.mem_mb,
        runtime=jobs.download_model.runtime,
    params:
        source=jobs.download_model.setting("source"),
        revision=jobs.download_model.setting("revision"),
        trust_remote_code=jobs.download_model.setting("trust_remote_code"),
        weights=jobs.download_model.setting("weights"),
        launch=jobs.download_model.launch,
    shell:
        "{params.launch} download_model.py --log {log:q}"
        " --source {params.source:q} --revision {params.revision:q}"
        " --trust-remote-code {params.trust_remote_code:q} --weights {params.weights:q}"
        " --output {output.record:q}"
