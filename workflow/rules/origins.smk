rule detect_origin:
    """Label a test set with each segment's original language, for `origin: detect`."""
    input:
        test_set=get_inputs("test_set", "test-set.json"),
        monolingual=get_inputs("monolingual"),
        bitext=get_inputs("bitext"),
        records=jobs.get_records,
    output:
        labels="work/detect_origin-{key}/origins.txt",
        record="work/detect_origin-{key}/record.json",
    log:
        "work/logs/detect_origin-{key}.log",
    benchmark:
        "work/logs/detect_origin-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("detect_origin"),
    priority: 2
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        test_set=get_spec("test_set"),
        monolingual=get_spec("monolingual"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage detect-origin"
        " --test-set {params.test_set:q} --monolingual {params.monolingual:q}"
        f" {COMMON_FLAGS}"


rule label_bitext:
    """Label each pair of a cleaned bitext with its given or detected original language."""
    input:
        bitext=get_inputs("bitext"),
        corpora=get_inputs("corpora"),
        monolingual=get_inputs("monolingual"),
        records=jobs.get_records,
    output:
        labels="work/label_bitext-{key}/origins.zst",
        record="work/label_bitext-{key}/record.json",
    log:
        "work/logs/label_bitext-{key}.log",
    benchmark:
        "work/logs/label_bitext-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("label_bitext"),
    priority: 2
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        languages=get_spec("languages"),
        bitext=get_spec("bitext"),
        corpora=get_spec("corpora"),
        replace=get_spec("replace"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage label-bitext"
        " --languages {params.languages:q} --bitext {params.bitext:q}"
        " --corpora {params.corpora:q} --replace {params.replace:q}"
        f" {COMMON_FLAGS}"


rule select_origin:
    """Select the pairs of a bitext by their original language."""
    input:
        bitext=get_inputs("bitext"),
        labels=get_inputs("labels"),
        records=jobs.get_records,
    output:
        source="work/select_origin-{source}-{target}-{key}/{source}.zst",
        target="work/select_origin-{source}-{target}-{key}/{target}.zst",
        record="work/select_origin-{source}-{target}-{key}/record.json",
    log:
        "work/logs/select_origin-{source}-{target}-{key}.log",
    benchmark:
        "work/logs/select_origin-{source}-{target}-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("select_origin"),
        source=LANGUAGE,
        target=LANGUAGE,
    priority: 2
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        languages=get_spec("languages"),
        bitext=get_spec("bitext"),
        labels=get_spec("labels"),
        origin=get_spec("origin"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage select-origin"
        " --languages {params.languages:q} --bitext {params.bitext:q}"
        " --labels {params.labels:q} --origin {params.origin:q}"
        f" {COMMON_FLAGS}"
