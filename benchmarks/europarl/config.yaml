# Both papers' methods on real text, sized for a CPU. The bitext is small, so that data limits the
# Baseline. docs/europarl.md has the results.
architectures:
  small:
    like: transformer-small
    embedding: 96
    hidden: 192
    dropout: 0.1
    learning_rate: 0.004
    warmup: 400
    patience: 3
    max_updates: 5000
  small-chrf: {like: small, stop_on: chrf}

experiments:
  fr-en:
    languages: [fr, en]
    bitext: [{fr: data/bitext.fr, en: data/bitext.en}]
    bitext_lines: 15000
    monolingual:
      fr: {corpora: [{file: data/monolingual.fr}]}
      en: {corpora: [{file: data/monolingual.en}]}
    test_sets:
      dev: {source: data/dev.fr, reference: data/dev.en}
      test:
        source: data/test.fr
        reference: data/test.en
        origin: data/test.origlang
        documents: data/test.id
    dev: dev
    tests: [test]
    vocabulary: 2000
    dev_lines: 500
    noise_seeds: 2
    models:
      baseline: {architecture: small}
      bt:
        architecture: small
        start_from: baseline
        add: [{method: back, generator: small, decoding: beam}]
      bt-t5:
        architecture: small
        start_from: baseline
        # Greedy, which takes a quarter of the time of beam search.
        add: [{method: back, generator: "hf:google-t5/t5-small", decoding: top-k, top_k: 1}]
      fwd: &forward
        architecture: small
        start_from: baseline
        add: [{method: forward, generator: small, decoding: beam}]
      fwd-chrf: {<<: *forward, architecture: small-chrf}
      ape: {architecture: small, post_editor: {generator: small}}
    systems:
      Baseline: baseline
      BT: bt
      BT from T5: bt-t5
      FWD: fwd
      FWD, stopped on chrF: fwd-chrf
      Baseline + RTT APE: {base: Baseline, post_edit: [ape]}
      reference + RTT APE: {base: reference, post_edit: [ape]}

tables:
  # The control row, the Baseline trained further on the bitext alone, is added by default.
  table1: {kind: bleu, title: Europarl BLEU, experiment: fr-en, rows: [Baseline, BT, FWD]}
  ape/table2:
    kind: bleu
    title: BLEU before and after post-editing
    experiment: fr-en
    rows: [Baseline, Baseline + RTT APE, reference + RTT APE]
    portions_in: columns
  generators: {kind: generators, experiments: [fr-en]}
  generator-quality:
    kind: bleu
    title: BT from our own generator and from T5
    experiment: fr-en
    rows: [BT, {system: BT from T5, against: BT}]
  stopping:
    kind: bleu
    title: FWD, stopped on dev loss and on dev chrF
    experiment: fr-en
    rows: [FWD, "FWD, stopped on chrF"]
    control: false
