# The papers' experiments on samples of the smaller downloads, with small models: an evening on one
# GPU. It tries the method on real WMT text, and is no reproduction.
based_on: papers
description: The pilot. Small models, trained briefly on samples of the smaller WMT downloads.
results: results/pilot

architectures:
  transformer-base: &small
    embedding: 256
    hidden: 1024
    encoder_layers: 3
    decoder_layers: 2
    heads: 4
    pre_norm: true
    learning_rate: 0.002
    warmup: 1000
    batch_words: 8000
    max_updates: 6000
  transformer-big: *small
  transformer-lm: {<<: *small, decoder_layers: 3}
  rnn: {embedding: 256, hidden: 512, learning_rate: 0.001, warmup: 1000, batch_words: 8000,
        max_updates: 6000}

experiments:
  fr-en:
    <<: &sizes
      bitext_lines: 150_000
      vocabulary: 8000
      vocabulary_lines: 500_000
      training: {validate_every: 500}
      shards: 1
    bitext: [news-commentary-v10]
    monolingual:
      fr: &french {corpora: [news-2010], lines: 200_000}
      en: &english {corpora: [news-2007], lines: 200_000}
  et-en:
    <<: *sizes
    bitext: [rapid2016]
    monolingual:
      et: {corpora: [news-2015-deduped], lines: 200_000}
      en: *english
  fi-en:
    <<: *sizes
    bitext: [rapid2016]
    monolingual:
      fi: {corpora: [news-2015-deduped], lines: 200_000}
      en: *english
  en-de:
    <<: *sizes
    bitext: [news-commentary-v13]
    monolingual:
      de: {corpora: [news-2007], lines: 200_000}
    models:
      nbt: {bitext_repeats: 1}
      # The names are the papers' config's. figure3 shows the true sizes.
      ape-1M: {post_editor: {lines: 1000}}
      ape-4M: {post_editor: {lines: 4000}}
      ape-24M: {post_editor: {lines: 24_000}}
      ape-72M: {post_editor: {lines: 72_000}}
  en-ro:
    <<: *sizes
    bitext: [setimes2]
    monolingual:
      ro: {lines: 200_000}
  en-fr:
    <<: *sizes
    bitext: [news-commentary-v10]
    monolingual:
      fr: *french
