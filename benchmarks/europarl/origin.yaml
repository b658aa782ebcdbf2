# Add this to config.yaml for the tagger that detect_origin.py compares.
architectures:
  tagger: {like: small, max_updates: 2500}
tables:
  provenance:
    {kind: provenance, experiment: fr-en, generator: small, decoding: beam, architecture: tagger}
