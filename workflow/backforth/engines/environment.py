"""Installing and checking the engines that a list of jobs needs."""

from collections.abc import Iterable

from backforth.config.runtime import HardwareConfig
from backforth.config.training import Engine
from backforth.engines.base import get_engine
from backforth.engines.ctranslate2.conversion import check_converter
from backforth.engines.ctranslate2.cublas import load_cublas
from backforth.engines.devices import get_visible_gpus
from backforth.specs.models import ConvertSpec, ExportSpec, ImportSpec, TrainSpec
from backforth.store.keys import JobSpec
from backforth.store.records import is_finished


def check_engines(
    specs: Iterable[JobSpec], hardware: HardwareConfig, *, uses_gpu: bool, is_local: bool
) -> None:
    """`specs` are the pending jobs and their ancestors, since a model's engine also decodes it.

    Unless `is_local`, jobs run on other nodes or in a conda environment, which the smoke test
    checks.
    """
    names: set[Engine] = set()
    for spec in specs:
        if isinstance(spec, TrainSpec | ExportSpec | ImportSpec):
            names.add(spec.recipe.engine if isinstance(spec, TrainSpec) else spec.engine)
        if is_local and isinstance(spec, ConvertSpec) and not is_finished(spec.directory):
            check_converter()
    for name in sorted(names):
        get_engine(name).check_environment(hardware, is_local=is_local)
    if is_local and uses_gpu and get_visible_gpus():
        load_cublas()
