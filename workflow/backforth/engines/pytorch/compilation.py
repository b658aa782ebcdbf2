"""torch.compile and CUDA graphs, with eager execution where they are off."""

import logging
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch

log = logging.getLogger(__name__)


class Compiler:
    """Calls functions compiled for dynamic shapes while `enabled`, and eagerly otherwise."""

    def __init__(self, enabled: bool = False) -> None:
        self.enabled = enabled
        self._compiled: dict[Callable[..., Any], Callable[..., Any]] = {}

    def __call__[**P, R](self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        if not self.enabled:
            return function(*args, **kwargs)
        if function not in self._compiled:
            import_module("torch.nn.attention.varlen")  # Registers its operators before tracing.
            self._compiled[function] = torch.compile(function, dynamic=True)
            # Sizes that happen to be equal in the first batch need not stay equal.
            torch.fx.experimental._config.use_duck_shape = False
            # A function is one layer, so DDP can already reduce gradients between calls.
            torch._dynamo.config.optimize_ddp = False
        result: R = self._compiled[function](*args, **kwargs)
        return result


class GraphRecorder:
    """Records CUDA graphs that share one memory pool, so only the latest may be replayed."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._is_verified = self._is_bypassed = False
        self._latest: tuple[torch.cuda.CUDAGraph, torch.cuda.Stream] | None = None

    def record(self, function: Callable[[], None]) -> Callable[[], None]:
        """Return a callable that repeats `function`'s kernels. Recording does not run them."""
        try:
            return function if self._is_bypassed else self._capture_graph(function)
        except RuntimeError as error:
            self._disable(error)
            return function

    def verify_once(self, compute: Callable[[], object]) -> None:
        """Turn graphs off unless `compute` gives the same result with and without them."""
        if self.enabled and not self._is_verified:
            self._is_verified = self._is_bypassed = True
            expected = compute()
            self._is_bypassed = False
            if compute() != expected and self.enabled:
                self._disable("a replay differs from eager execution")

    def _disable(self, cause: object) -> None:
        log.warning("CUDA graphs failed; continuing without them, more slowly: %.500s", cause)
        self.enabled = False

    def _capture_graph(self, function: Callable[[], None]) -> Callable[[], None]:
        # torch.cuda.graph would also synchronise the device and empty the allocator's cache.
        graph, latest = torch.cuda.CUDAGraph(), self._latest
        stream = latest[1] if latest else torch.cuda.Stream()  # type: ignore[no-untyped-call]
        with torch.cuda.stream(stream):
            graph.capture_begin(
                latest[0].pool() if latest else None, capture_error_mode="thread_local"
            )
            try:
                function()
            finally:
                graph.capture_end()
        self._latest = graph, stream
        return graph.replay
