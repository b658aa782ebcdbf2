"""Map each table spec to the function that builds it."""

from backforth.config.runtime import Context
from backforth.specs import tables as specs
lazy from backforth.human_evaluation.pages import write_rater_pages
lazy from backforth.human_evaluation.tables import build_ratings_table
lazy from backforth.tables.counts import build_counts_table
lazy from backforth.tables.curves import build_rounds_curve, build_size_curve
lazy from backforth.tables.error_analysis import build_error_table
lazy from backforth.tables.examples import build_examples_table
lazy from backforth.tables.measurements import build_measurements_table
lazy from backforth.tables.perplexities import build_perplexity_table
lazy from backforth.tables.provenance import build_provenance_table


def build_table(spec: specs.TableSpec, context: Context) -> specs.TableResult:
    """Write the table's files to `spec.directory`. Only that table's modules are imported."""
    match spec:
        case specs.SizeCurveSpec():
            return build_size_curve(spec, context)
        case specs.RoundsSpec():
            return build_rounds_curve(spec, context)
        case specs.MeasurementsSpec():
            return build_measurements_table(spec, context)
        case specs.ExamplesSpec():
            return build_examples_table(spec, context)
        case specs.CountsSpec():
            return build_counts_table(spec, context)
        case specs.PerplexitiesSpec():
            return build_perplexity_table(spec, context)
        case specs.ProvenanceSpec():
            return build_provenance_table(spec, context)
        case specs.ErrorAnalysisSpec():
            return build_error_table(spec, context)
        case specs.RaterPagesSpec():
            return write_rater_pages(spec, context)
        case specs.RatingsSpec():
            return build_ratings_table(spec, context)
    raise TypeError(f"No builder is registered for {type(spec).__name__}.")
