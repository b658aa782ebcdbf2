"""Read, check and score outputs as `backforth score` does, with no bootstrap and no test.

Usage: python score_only.py SOURCE REFERENCE OUTPUT...
"""

import sys
from pathlib import Path

from backforth.data.segments import read_segments
from backforth.data.test_sets import read_test_set
from backforth.evaluation.align import align_output
from backforth.evaluation.metrics import NAMES, Metric
from backforth.specs.data import Source
from backforth.utils.process import configure_gc

if __name__ == "__main__":
    configure_gc()
    source, reference, *files = (Source(file=Path(name)) for name in sys.argv[1:])
    test = read_test_set(source, reference, ("en", "de"), check=True)
    outputs = [align_output(read_segments(file, "hyp"), file, test) for file in files]
    for metric in (Metric(name, "13a", test.references) for name in NAMES):
        for statistics in metric.compute_batch_statistics(outputs):
            print(metric.compute_details(statistics.sum(axis=0)).score)
