rule align:
    """Align an external system's output file with its test set."""
    input:
        output=get_inputs("output"),
        test_set=get_inputs("test_set", "test-set.json"),
        records=jobs.get_records,
    output:
        text="work/align-{key}/text.zst",
        record="work/align-{key}/record.json",
    log:
        "work/logs/align-{key}.log",
    benchmark:
        "work/logs/align-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("align"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        output=get_spec("output"),
        test_set=get_spec("test_set"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage align"
        " --output {params.output:q} --test-set {params.test_set:q}"
        f" {COMMON_FLAGS}"


rule score:
    """Write a system's TEST.txt, and TEST.npz with BLEU and chrF statistics for each segment."""
    input:
        outputs=get_inputs("outputs"),
        records=jobs.get_records,
    output:
        record="work/score-{key}/record.json",
    log:
        "work/logs/score-{key}.log",
    benchmark:
        "work/logs/score-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("score"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        outputs=get_spec("outputs"),
        languages=get_spec("languages"),
        tokenize=get_spec("tokenize"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage score"
        " --outputs {params.outputs:q} --languages {params.languages:q}"
        " --tokenize {params.tokenize:q}"
        f" {COMMON_FLAGS}"


rule metric:
    """Write TEST.scores: a score for each segment of a system, from COMET or from a command."""
    input:
        system=get_inputs("system"),
        files=get_inputs("files"),
        records=jobs.get_records,
    output:
        record="work/metric-{key}/record.json",
    log:
        "work/logs/metric-{key}.log",
    benchmark:
        "work/logs/metric-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("metric"),
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        system=get_spec("system"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage metric" " --system {params.system:q}" f" {COMMON_FLAGS}"


rule plain_text:
    """Write the source, references, origins and documents of each test set as plain text."""
    input:
        tests=get_inputs("tests", "test-set.json"),
        records=jobs.get_records,
    output:
        record="work/plain-text-{key}/record.json",
    log:
        "work/logs/plain-text-{key}.log",
    benchmark:
        "work/logs/plain-text-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("plain_text"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        tests=get_spec("tests"),
        source_language=get_spec("source_language"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage plain-text"
        " --tests {params.tests:q} --source-language {params.source_language:q}"
        f" {COMMON_FLAGS}"


rule overlap:
    """Find the segments of a test set that is not held out in the training text."""
    input:
        test=get_inputs("test"),
        training=get_inputs("training"),
        records=jobs.get_records,
    output:
        record="work/overlap-{key}/record.json",
    log:
        "work/logs/overlap-{key}.log",
    benchmark:
        "work/logs/overlap-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("overlap"),
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        test=get_spec("test"),
        replace=get_spec("replace"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage overlap"
        " --training {input.training:q} --test {params.test:q} --replace {params.replace:q}"
        f" {COMMON_FLAGS}"
