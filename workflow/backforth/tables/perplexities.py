"""Language models' negative log-likelihood per sentence, on variants of the combined test sets."""

import numpy as np

from backforth.config.runtime import Context
from backforth.data.test_sets import load_test_set
from backforth.evaluation.bootstrap import (
    Estimate,
    format_resampling_unit,
    make_resamplers,
    sum_statistics,
)
from backforth.specs.tables import PerplexitiesSpec, TableResult
from backforth.tables.table import TableCell, get_delta_fields, get_interval_fields, write_table

REMARK = "Negative log-likelihood per sentence, in nats. Lower is more alike."


def build_perplexity_table(spec: PerplexitiesSpec, context: Context) -> TableResult:
    tests = [load_test_set(directory) for directory in spec.tests.values()]
    cells = []
    for row in spec.rows:
        resamplers = make_resamplers(tests, row.portion, spec.resampling)
        native = None
        for column, files in row.scores.items():
            statistics = (
                np.pad(np.load(file), ((0, 0), (0, 1)), constant_values=1) for file in files
            )
            loss, piece_counts, sentence_counts = sum_statistics(resamplers, statistics).T
            per_sentence = Estimate.from_samples(loss / sentence_counts)
            extra = get_interval_fields(
                Estimate.from_samples(np.exp(loss / piece_counts)), "perplexity"
            )
            extra |= {"lm_generator": spec.generators[column], "text_generator": row.generator}
            cells.append(
                TableCell(
                    row=row.label,
                    labels=(row.label,),
                    column=column,
                    segments=int(sentence_counts[0]),
                    portion=row.portion,
                    tests=" ".join(spec.tests),
                    resampled=format_resampling_unit(resamplers),
                    in_grid=row.in_grid,
                    format=".2f",
                    direction=-1,
                    extra=extra,
                    **get_interval_fields(per_sentence),
                    **(get_delta_fields(per_sentence - native) if native else {}),
                )
            )
            native = native or per_sentence
    is_model_labelled = any(test.is_model_labelled for test in tests)
    return write_table(spec, ("test set",), cells, REMARK, is_model_labelled=is_model_labelled)
