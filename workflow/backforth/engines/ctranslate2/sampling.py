"""Marian's sampling distribution from CTranslate2's exact sampler, by rejection.

Gumbel-max is a race in which piece i arrives at time E_i / p_i, with E_i exponential. Marian's
uniforms stop at 1 - epsilon, so E_i > epsilon: piece i cannot arrive before epsilon / p_i.
Equivalently, exact samples arrive as a Poisson process of rate 1, and the first one whose arrival
time t has t * p_i > epsilon wins. (The uniforms' lower bound changes only a share epsilon.)
"""

import random
from collections.abc import Callable
from functools import partial
from math import exp

import ctranslate2

from backforth.config.training import SAMPLING_EPSILON
from backforth.engines.base import Lines


def format_tokens(lines: Lines) -> list[list[str]]:
    return [list(map(str, ids)) for ids in lines]


def sample_with_bounded_noise(
    translate: Callable[..., object], lines: Lines, seed: int, target_prefix: list[int]
) -> Lines:
    """`translate` is a sampling `translate_batch`. A line restarts from its first rejection."""
    rng = random.Random(seed)
    outputs: Lines = [[*target_prefix] for _ in lines]
    arrival_times = [0.0] * len(lines)

    def reject_step(
        indices: list[int], rejected: set[int], step: ctranslate2.GenerationStepResult
    ) -> bool:
        index = indices[step.batch_id]
        if step.step < len(outputs[index]):  # The forced prefix.
            return False
        arrival_times[index] += rng.expovariate()
        if arrival_times[index] * exp(step.log_prob) <= SAMPLING_EPSILON:
            rejected.add(index)
            return True
        arrival_times[index] = 0
        if step.token != "</s>":
            outputs[index].append(step.token_id)
        return False

    pending = list(range(len(lines)))
    while pending:
        rejected: set[int] = set()
        ctranslate2.set_random_seed(rng.randrange(2**32 - 1))
        translate(
            format_tokens([lines[index] for index in pending]),
            target_prefix=format_tokens([outputs[index] for index in pending]),
            return_scores=True,
            callback=partial(reject_step, pending, rejected),
        )
        pending = sorted(rejected)
    return outputs
