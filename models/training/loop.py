"""The training loop that every network shares: seeded, resumable, on a CPU or a GPU."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from models.common.errors import GazelineError
from models.common.files import written
from models.common.terminal import track

log = logging.getLogger(__name__)

Batch = dict[str, Tensor]
MakeBatch = Callable[[np.random.Generator], dict[str, Any]]
STEPS_PER_CHECKPOINT = 200
WARM_UP_SHARE = 0.03


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    seed: int = 0
    weight_decay: float = 0.05

    def rate_at(self, step: int) -> float:
        done = (step + 1) / self.steps
        decay = 0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2
        return self.learning_rate * min(done / WARM_UP_SHARE, 1) * decay


class _Steps(Dataset[dict[str, Any]]):
    """Each step's batch depends on the seed and the step alone, so a resumed run is the same."""

    def __init__(self, make_batch: MakeBatch, seed: int) -> None:
        self.make_batch, self.seed = make_batch, seed

    def __getitem__(self, step: int) -> dict[str, Any]:
        return self.make_batch(np.random.default_rng([self.seed, step]))


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def fit(
    net: nn.Module,
    make_batch: MakeBatch,
    losses: Callable[[Any, Batch], dict[str, Tensor]],
    schedule: Schedule,
    checkpoint: Path,
    recipe: str,
    pace: Callable[[str], float] = lambda _name: 1.0,
) -> None:
    """Train `net` in place, ending on the moving average of its weights.

    Goes on from `checkpoint` if it is there. `recipe` describes the data and settings, so that a
    checkpoint from another run is never taken for this one's. `pace` gives each weight, by name,
    its share of the learning rate.
    """
    device = best_device()
    net.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    learnt = {name: value for name, value in net.named_parameters() if value.requires_grad}
    groups = defaultdict(list)
    for name, value in learnt.items():
        groups[pace(name), schedule.weight_decay * (value.ndim > 1)].append(value)
    optimiser = torch.optim.AdamW(
        [{"params": group, "pace": p, "weight_decay": d} for (p, d), group in groups.items()],
        fused=True,
    )
    memory = max(1 - 30 / schedule.steps, 0)
    average = AveragedModel(net, multi_avg_fn=get_ema_multi_avg_fn(memory), use_buffers=True)
    parts: dict[str, Any] = {"net": net, "optimiser": optimiser, "average": average}
    recipe = f"{recipe} {schedule}"
    start = _resume(checkpoint, parts, recipe)

    steps = range(start, schedule.steps)
    workers = 0 if device.type == "cpu" else torch.get_num_threads()
    batches = DataLoader(
        _Steps(make_batch, schedule.seed), batch_size=None, sampler=steps, num_workers=workers
    )
    history = defaultdict(list)
    for step, batch in zip(steps, track(batches, "Training", len(steps)), strict=True):
        torch.manual_seed(schedule.seed * 1_000_003 + step)
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate_at(step) * group["pace"]
        with mixed_precision(device):
            terms = losses(net, {name: value.to(device) for name, value in batch.items()})
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(learnt.values(), 5.0, error_if_nonfinite=True)
        optimiser.step()
        average.update_parameters(net)
        for name, term in terms.items():
            history[name].append(term.item())
        if (step + 1) % STEPS_PER_CHECKPOINT == 0 or step + 1 == schedule.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            with written(checkpoint) as partial:
                torch.save({**state, "step": step + 1, "recipe": recipe}, partial)
            means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in history.items())
            log.info("Step %d of %d: %s", step + 1, schedule.steps, means)
            history.clear()
    net.load_state_dict(average.module.state_dict())
    net.cpu().eval()


def _resume(checkpoint: Path, parts: dict[str, Any], recipe: str) -> int:
    if not checkpoint.exists():
        return 0
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    if state["recipe"] != recipe:
        raise GazelineError(
            f"{checkpoint} is from a run with other data or settings. "
            "Choose another --out, or delete that file to start again."
        )
    for name, part in parts.items():
        part.load_state_dict(state[name])
    log.info("Resuming at step %d", state["step"])
    return int(state["step"])
