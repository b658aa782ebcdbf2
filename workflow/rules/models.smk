rule smoke_test:
    """Test the engines on the GPU, before any training starts."""
    input:
        records=jobs.get_records,
    output:
        record="work/trial-{key}/record.json",
    log:
        "work/logs/trial-{key}.log",
    benchmark:
        "work/logs/trial-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("smoke_test"),
    priority: 3
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        marian=get_spec("marian"),
        versions=get_spec("versions"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage smoke-test"
        " --marian {params.marian:q} --versions {params.versions:q}"
        f" {COMMON_FLAGS}"


rule train:
    """Train until the dev score stops improving, and keep the best checkpoint."""
    input:
        data=get_inputs("data"),
        dev=get_inputs("dev"),
        vocabulary=get_inputs("vocabulary"),
        start_from=get_inputs("start_from"),
        records=jobs.get_records,
    output:
        weights="work/train-{label}-{key}/model.npz",
        record="work/train-{label}-{key}/record.json",
    log:
        "work/logs/train-{label}-{key}.log",
    benchmark:
        "work/logs/train-{label}-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("train"),
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        data=get_spec("data"),
        dev=get_spec("dev"),
        languages=get_spec("languages"),
        recipe=get_spec("recipe"),
        seed=get_spec("seed"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage train"
        " --vocabulary {input.vocabulary:q} --data {params.data:q} --dev {params.dev:q}"
        " --languages {params.languages:q} --recipe {params.recipe:q} --seed {params.seed:q}"
        f" {COMMON_FLAGS}"


rule export:
    """Write a model's directory, and check its CTranslate2 copy against the engine."""
    input:
        weights=get_inputs("trained", "model.npz"),
        vocabulary=get_inputs("vocabulary"),
        dev=get_inputs("dev"),
        records=jobs.get_records,
    output:
        weights="work/model-{label}-{key}/model.npz",
        metadata="work/model-{label}-{key}/model.json",
        record="work/model-{label}-{key}/record.json",
    log:
        "work/logs/model-{label}-{key}.log",
    benchmark:
        "work/logs/model-{label}-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("export"),
    priority: 1
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        trained=get_spec("trained"),
        dev=get_spec("dev"),
        languages=get_spec("languages"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage export"
        " --vocabulary {input.vocabulary:q} --trained {params.trained:q} --dev {params.dev:q}"
        " --languages {params.languages:q}"
        f" {COMMON_FLAGS}"


rule import_model:
    """Write the same directory for a model that was trained elsewhere."""
    input:
        weights=get_inputs("weights"),
        sentencepiece=get_inputs("sentencepiece"),
        vocabulary=get_inputs("vocabulary"),
        dev=get_inputs("dev"),
        records=jobs.get_records,
    output:
        weights="work/model-{label}-{key}/model.npz",
        metadata="work/model-{label}-{key}/model.json",
        record="work/model-{label}-{key}/record.json",
    log:
        "work/logs/model-{label}-{key}.log",
    benchmark:
        "work/logs/model-{label}-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("import_model"),
    priority: 1
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        weights=get_spec("weights"),
        sentencepiece=get_spec("sentencepiece"),
        vocabulary=get_spec("vocabulary"),
        languages=get_spec("languages"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage import"
        " --dev {input.dev:q} --weights {params.weights:q}"
        " --sentencepiece {params.sentencepiece:q} --vocabulary {params.vocabulary:q}"
        " --languages {params.languages:q}"
        f" {COMMON_FLAGS}"


rule snapshot:
    """Download one commit of a Hugging Face model."""
    input:
        records=jobs.get_records,
    output:
        record="work/snapshot-{label}-{key}/record.json",
    log:
        "work/logs/snapshot-{label}-{key}.log",
    benchmark:
        "work/logs/snapshot-{label}-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("snapshot"),
    priority: 2
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        repository=get_spec("repository"),
        revision=get_spec("revision"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage snapshot"
        " --repository {params.repository:q} --revision {params.revision:q}"
        f" {COMMON_FLAGS}"


rule convert:
    """Convert a Hugging Face model for CTranslate2 or for training, and check it with transformers."""
    input:
        snapshot=get_inputs("snapshot"),
        files=get_inputs("files"),
        records=jobs.get_records,
    output:
        tokens="work/converted-{key}/tokens.json",
        record="work/converted-{key}/record.json",
    log:
        "work/logs/converted-{key}.log",
    benchmark:
        "work/logs/converted-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("convert"),
    priority: 1
    conda:
        "../../envs/pytorch.yaml"
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        model_name=get_spec("model_name"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage convert" " --model-name {params.model_name:q}" f" {COMMON_FLAGS}"


rule pretrained:
    """Write the model directory for one direction of a converted model."""
    input:
        converted=get_inputs("converted"),
        records=jobs.get_records,
    output:
        metadata="work/model-{label}-{key}/model.json",
        record="work/model-{label}-{key}/record.json",
    log:
        "work/logs/model-{label}-{key}.log",
    benchmark:
        "work/logs/model-{label}-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("pretrained"),
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        converted=get_spec("converted"),
        languages=get_spec("languages"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage pretrained"
        " --converted {params.converted:q} --languages {params.languages:q}"
        f" {COMMON_FLAGS}"


rule command:
    """Write the model directory that stands for a user's translation command."""
    input:
        files=get_inputs("files"),
        records=jobs.get_records,
    output:
        metadata="work/model-{label}-{key}/model.json",
        record="work/model-{label}-{key}/record.json",
    log:
        "work/logs/model-{label}-{key}.log",
    benchmark:
        "work/logs/model-{label}-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("command"),
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        program=get_spec("program"),
        languages=get_spec("languages"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage command"
        " --program {params.program:q} --languages {params.languages:q}"
        f" {COMMON_FLAGS}"


rule initial_model:
    """Add the tag tokens to a model that was trained elsewhere, for `train` to start from."""
    input:
        model=get_inputs("model"),
        records=jobs.get_records,
    output:
        weights="work/initial-{key}/model.npz",
        vocabulary="work/initial-{key}/vocabulary.spm",
        record="work/initial-{key}/record.json",
    log:
        "work/logs/initial-{key}.log",
    benchmark:
        "work/logs/initial-{key}.usage.tsv"
    wildcard_constraints:
        key=get_pending_pattern("initial_model"),
    priority: 1
    conda:
        ENVIRONMENT
    threads: jobs.get_thread_count
    resources:
        **jobs.get_resources(),
    params:
        model=get_spec("model"),
        languages=get_spec("languages"),
        size=get_spec("size"),
        options=jobs.get_options,
        directory=subpath(output.record, parent=True),
    shell:
        f"{BACKFORTH} stage initial-model"
        " --model {params.model:q} --languages {params.languages:q} --size {params.size:q}"
        f" {COMMON_FLAGS}"
