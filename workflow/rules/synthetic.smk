rule translate:
    """Translate one shard of a corpus, or all of a system's test sets, into 0.zst, 1.zst, ..."""
    input:
        model=get_inputs("model", "model.json"),
        texts=get_inputs("texts"),
        records=jobs.get_records,
    output:
        record="work/translate-{key}/record.json",
    log:
        "work/logs/translate-{key}.log",
    benchmark:
        "work/logs/translate-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("translate"),
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        model=get_spec("model"),
        texts=get_spec("texts"),
        decoding=get_spec("decoding"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage translate"
        " --model {params.model:q} --texts {params.texts:q} --decoding {params.decoding:q}"
        f" {COMMON_FLAGS}"


rule join:
    """Concatenate the shards of a translated corpus, and check its line count."""
    input:
        original=get_inputs("original"),
        shards=get_inputs("shards"),
        records=jobs.get_records,
    output:
        text="work/synthetic-{key}/text.zst",
        record="work/synthetic-{key}/record.json",
    log:
        "work/logs/synthetic-{key}.log",
    benchmark:
        "work/logs/synthetic-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("join"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        shards=get_spec("shards"),
        translation=get_spec("translation"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage join"
        " --original {input.original:q} --shards {params.shards:q}"
        " --translation {params.translation:q}"
        f" {COMMON_FLAGS}"
