"""Give a verdict on each of the papers' findings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from backforth.evaluation.bootstrap import Estimate
from backforth.report.evidence import Evidence, NoVerdictError, WeightedCells, combine_cells
from backforth.report.noise import TrainingNoise
from backforth.report.rules import Rule, Term, Verdict, read_rules
from backforth.specs.report import ReportTable
from backforth.tables.table import TableCell


@dataclass(frozen=True)
class Finding:
    paper: str
    rule: Rule
    verdict: Verdict = "not run"
    # Why there is no verdict, where the interval alone does not show it.
    reason: str = ""
    table: str | None = None
    formula: str = ""
    is_model_labelled: bool = False
    effect: Estimate | None = None
    noise: TrainingNoise | None = None
    published: float | None = None
    seeds: int | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.effect.interval if self.effect and len(self.effect.resampled) else None


def _select_cells(term: Term, opposite: Term | None, evidence: Evidence) -> list[TableCell]:
    table, controls = evidence.table, evidence.source.controls
    cells = list(filter(evidence.is_usable, term.select_cells(table)))
    compared = _select_cells(opposite, None, evidence) if opposite and term.is_baseline else []
    if not any(cell.name in controls for cell in compared):
        return cells
    return [
        candidate
        for cell in compared
        for candidate in (table.cells if cell.name in controls else cells)
        if candidate.name == controls.get(cell.name, candidate.name)
        and (candidate.column, candidate.portion) == (cell.column, cell.portion)
    ]


def _select_terms(rule: Rule, evidence: Evidence) -> list[tuple[list[TableCell], int]]:
    """Return each term's cells and sign."""
    return [
        (_select_cells(term, opposites[index] if opposites else None, evidence), sign)
        for terms, opposites, sign in ((rule.plus, rule.minus, 1), (rule.minus, rule.plus, -1))
        for index, term in enumerate(terms)
    ]


def _format_formula(rule: Rule, terms: list[tuple[list[TableCell], int]]) -> str:
    parts = []
    for (cells, sign), term in zip(terms, rule.plus + rule.minus, strict=True):
        names = list(dict.fromkeys(cell.name for cell in cells))
        scopes = (cell.column if term.column != ".*" else cell.portion for cell in cells)
        scope = ", ".join(dict.fromkeys(filter(None, scopes)))
        if term.column != ".*" and term.portion != ".*" and rule.unit == "BLEU":
            scope = f"{cells[0].portion}; {scope}"
        name = names[0] if len(names) == 1 else f"mean of {', '.join(names)}"
        parts.append(f"{'plus' if sign > 0 else 'minus'} {name.removeprefix('+ ')} [{scope}]")
    offset = f" minus {rule.offset:g}" if rule.offset else ""
    return " ".join(parts).removeprefix("plus ") + offset


def _judge_effect(finding: Finding, cells: WeightedCells, evidence: Evidence) -> Finding:
    reason = ""
    try:
        effect, noise = evidence.measure_noise(cells)
    except NoVerdictError as error:
        effect, noise, reason = combine_cells(cells), None, str(error)
    if not reason and effect.resampled.std() < 1e-9:
        reason = "The effect is the same on every sentence, so it has no interval."
    effect = noise.add_to(effect) if noise else effect
    offset = finding.rule.offset
    effect = Estimate(effect.value - offset, effect.resampled - offset)
    verdict = "inconclusive" if reason else finding.rule.get_verdict(effect.interval)
    if any(cell.value is None for cell, _ in cells):
        return replace(finding, verdict=verdict, reason=reason)
    return replace(finding, verdict=verdict, reason=reason, effect=effect, noise=noise)


def evaluate_claim(
    paper: str,
    rule: Rule,
    tables: dict[str, Evidence],
    planned: Mapping[str, ReportTable] = frozendict(),
) -> Finding:
    """Apply `rule` to the first of its finished `tables` that has cells for every term."""
    finished = [name for name in rule.tables if name in tables]
    for name in finished:
        terms = _select_terms(rule, tables[name])
        if not all(cells for cells, _ in terms):
            continue
        weighted = [(cell, sign / len(cells)) for cells, sign in terms for cell in cells]
        published = None
        if all(cell.published for cell, _ in weighted):
            total = sum(weight * float(cell.published or 0) for cell, weight in weighted)
            published = round(total - rule.offset, 2)
        finding = Finding(
            paper,
            rule,
            table=name,
            formula=_format_formula(rule, terms),
            is_model_labelled=tables[name].table.is_model_labelled,
            published=published,
            seeds=max(cell.seeds or 1 for cell, _ in weighted),
        )
        return _judge_effect(finding, weighted, tables[name])
    if pending := [name for name in rule.tables if name in planned and name not in tables]:
        cause = " It waits for people's ratings." * planned[pending[0]].waits_for_ratings
        reason = f"{pending[0]} is not built yet.{cause}"
    elif finished:
        reason = f"{finished[0]} lacks the systems or portions that this compares."
    else:
        reason = f"This study has no table {rule.tables[0]}."
    return Finding(paper, rule, reason=reason)


def evaluate_claims(
    tables: dict[str, Evidence], planned: Mapping[str, ReportTable] = frozendict()
) -> list[Finding]:
    return [
        evaluate_claim(paper, rule, tables, planned)
        for paper, rules in read_rules().items()
        for rule in rules
    ]
