"""The training loop that every network shares: seeded, resumable, on a CPU or a GPU."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from models.common.errors import GazelineError
from models.common.files import written
from models.common.terminal import track

log = logging.getLogger(__name__)

T = TypeVar("T")
Batch = dict[str, Tensor]
MakeBatch = Callable[[np.random.Generator], dict[str, Any]]
STEPS_PER_CHECKPOINT = 200
WARM_UP_SHARE = 0.03


@dataclass(frozen=True)
class Schedule:
    """With `minutes`, the rate falls by the clock if need be, so that the run ends in time."""

    steps: int
    learning_rate: float
    seed: int = 0
    weight_decay: float = 0.05
    minutes: float | None = None

    def share_done(self, steps: int, elapsed_s: float) -> float:
        return min(max(steps / self.steps, elapsed_s / 60 / (self.minutes or math.inf)), 1)

    def rate_at(self, done: float) -> float:
        decay = 0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2
        return self.learning_rate * min(done / WARM_UP_SHARE, 1) * decay


@dataclass(frozen=True)
class _Mapped(Dataset[Any]):
    make: Callable[[Any], Any]
    items: Sequence[Any]

    def __getitem__(self, index: int) -> Any:
        return self.make(self.items[index])

    def __len__(self) -> int:
        return len(self.items)


def prepared(make: Callable[[T], Any], items: Sequence[T], description: str) -> Iterable[Any]:
    """What `make` gives for each item, with arrays as tensors. Beside a GPU, every core helps."""
    on_gpu = best_device().type == "cuda"
    workers = torch.get_num_threads() if on_gpu else 0
    loader = DataLoader(_Mapped(make, items), None, num_workers=workers, pin_memory=on_gpu)
    return track(loader, description, len(items))


def on_device(batch: Batch, device: torch.device) -> Batch:
    return {name: value.to(device, non_blocking=True) for name, value in batch.items()}


def _batch_at(make_batch: MakeBatch, seed: int, step: int) -> dict[str, Any]:
    """Each step's batch depends on the seed and the step alone, so a resumed run is the same."""
    return make_batch(np.random.default_rng([seed, step]))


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
    start, elapsed_s = _resume(checkpoint, parts, recipe)

    steps = range(start, schedule.steps if schedule.share_done(start, elapsed_s) < 1 else start)
    batches = prepared(partial(_batch_at, make_batch, schedule.seed), steps, "Training")
    history, started_s = defaultdict(list), time.monotonic() - elapsed_s
    for step, batch in zip(steps, batches, strict=True):
        torch.manual_seed(schedule.seed * 1_000_003 + step)
        elapsed_s = time.monotonic() - started_s
        done = schedule.share_done(step + 1, elapsed_s)
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate_at(done) * group["pace"]
        with mixed_precision(device):
            terms = losses(net, on_device(batch, device))
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(learnt.values(), 5.0, error_if_nonfinite=True)
        optimiser.step()
        average.update_parameters(net)
        for name, term in terms.items():
            history[name].append(term.item())
        if (step + 1) % STEPS_PER_CHECKPOINT == 0 or done == 1:
            state = {name: part.state_dict() for name, part in parts.items()}
            state |= {"step": step + 1, "elapsed_s": elapsed_s, "recipe": recipe}
            with written(checkpoint) as draft:
                torch.save(state, draft)
            means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in history.items())
            log.info("Step %d, %d%% done: %s", step + 1, 100 * done, means)
            history.clear()
        if done == 1:
            break
    net.load_state_dict(average.module.state_dict())
    net.cpu().eval()


def _resume(checkpoint: Path, parts: dict[str, Any], recipe: str) -> tuple[int, float]:
    """The steps and the seconds that are behind."""
    if not checkpoint.exists():
        return 0, 0
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    if state["recipe"] != recipe:
        raise GazelineError(
            f"{checkpoint} is from a run with other data or settings. "
            "Choose another --out, or delete that file to start again."
        )
    for name, part in parts.items():
        part.load_state_dict(state[name])
    log.info("Resuming at step %d", state["step"])
    return state["step"], state["elapsed_s"]
