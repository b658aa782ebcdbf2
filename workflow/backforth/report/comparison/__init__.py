"""The outputs of `backforth score`."""
