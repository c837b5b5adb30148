"""The model of `heddle run train` in PyTorch eager, for the model tests and the benchmark.

It trains as docs/training.md says, and prints one JSON object with the same keys as the example.
"""

# mypy: disable-error-code="import-not-found"

import argparse
import json
import math
import resource
import statistics
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch.nn import functional

MASK = 2**64 - 1
VALUE_SIZES = {4: 4, 6: 4, 7: 1}  # GGUF's u32, f32 and bool
STRING, ARRAY = 8, 9
NORM_EPSILON, ROPE_BASE = 1e-5, 10000


def number(file: BinaryIO, code: str) -> int:
    return int(struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0])


def skip_value(file: BinaryIO, coding: int) -> None:
    if coding == ARRAY:
        inner = number(file, "I")
        for _ in range(number(file, "Q")):
            skip_value(file, inner)
    else:
        file.read(number(file, "Q") if coding == STRING else VALUE_SIZES[coding])


def read_weights(path: Path) -> dict[str, Any]:
    """Straight into each tensor, so that no copy or mapping adds to the peak of memory."""
    with path.open("rb") as file:
        file.seek(8)
        tensor_count, key_count = number(file, "Q"), number(file, "Q")
        for _ in range(key_count):
            skip_value(file, STRING)
            skip_value(file, number(file, "I"))
        weights, offsets = {}, {}
        for _ in range(tensor_count):
            name = file.read(number(file, "Q")).decode().removesuffix(".weight")
            weights[name] = torch.empty([number(file, "Q") for _ in range(number(file, "I"))][::-1])
            _, offsets[name] = number(file, "I"), number(file, "Q")
        start = -(-file.tell() // 32) * 32
        for name, tensor in weights.items():
            file.seek(start + offsets[name])
            file.readinto(tensor.numpy())
    return weights


def random_fractions(state: int) -> Iterator[float]:
    """SplitMix64."""
    while True:
        bits = state = (state + 0x9E3779B97F4A7C15) & MASK
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
        yield ((bits ^ bits >> 31) >> 11) / 2**53


def draw_batch(text: Any, plan: argparse.Namespace, step: int) -> Any:
    fractions = random_fractions(plan.seed << 32 | step)
    starts = [int(next(fractions) * (len(text) - plan.context)) for _ in range(plan.batch)]
    return torch.stack([text[start : start + plan.context + 1] for start in starts]).long()


def rate_of(plan: argparse.Namespace, step: int) -> float:
    if step < plan.warmup:
        return float(plan.rate * step / plan.warmup)
    done = min((step - plan.warmup) / (plan.decay - plan.warmup), 1) if plan.decay else 0
    return float(plan.rate * (0.55 + 0.45 * math.cos(math.pi * done)))


class Llama:
    def __init__(self, plan: argparse.Namespace, weights: dict[str, Any], joins: bool) -> None:
        self.plan, self.weights, self.joins = plan, weights, joins
        for layer in range(plan.layers if joins else 0):
            parts = [weights.pop(f"blk.{layer}.attn_{which}") for which in "qkv"]
            weights[f"blk.{layer}.attn_qkv"] = torch.cat(parts)
        for tensor in weights.values():
            tensor.requires_grad_()
        pairs = plan.width // plan.heads // 2
        angles = torch.outer(
            torch.arange(plan.context), ROPE_BASE ** -(torch.arange(pairs) / pairs)
        )
        self.turns = torch.polar(torch.ones_like(angles), angles)[:, None]

    def norm(self, x: Any, name: str) -> Any:
        return functional.rms_norm(x, x.shape[-1:], self.weights[name], NORM_EPSILON)

    def linear(self, x: Any, name: str) -> Any:
        return functional.linear(x, self.weights[name])

    def turn(self, heads: Any) -> Any:
        """RoPE as one complex product, which is the fewest operations."""
        pairs = torch.view_as_complex(heads.unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * self.turns).flatten(-2)

    def attend(self, x: Any, prefix: str) -> Any:
        plan = self.plan
        head_size = plan.width // plan.heads
        if self.joins:
            widths = [plan.width, *[plan.kv_heads * head_size] * 2]
            parts = self.linear(x, f"{prefix}qkv").split(widths, -1)
        else:
            parts = [self.linear(x, prefix + which) for which in "qkv"]
        q, k, v = (part.unflatten(-1, (-1, head_size)) for part in parts)
        y = functional.scaled_dot_product_attention(
            *(heads.transpose(1, 2) for heads in (self.turn(q), self.turn(k), v)),
            is_causal=True,
            enable_gqa=plan.kv_heads < plan.heads,
        )
        return self.linear(y.transpose(1, 2).flatten(2), f"{prefix}output")

    def feed_forward(self, x: Any, prefix: str) -> Any:
        gate, up = self.linear(x, f"{prefix}gate"), self.linear(x, f"{prefix}up")
        return self.linear(functional.silu(gate) * up, f"{prefix}down")

    def loss(self, batch: Any) -> Any:
        x = functional.embedding(batch[:, :-1], self.weights["token_embd"])
        for layer in range(self.plan.layers):
            x = x + self.attend(self.norm(x, f"blk.{layer}.attn_norm"), f"blk.{layer}.attn_")
            x = x + self.feed_forward(self.norm(x, f"blk.{layer}.ffn_norm"), f"blk.{layer}.ffn_")
        logits = self.linear(self.norm(x, "output_norm"), "output")
        return functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())


class OuterStep:
    """DiLoCo on one rank, by PyTorch's own Nesterov optimiser."""

    def __init__(self, plan: argparse.Namespace, local: list[Any]) -> None:
        self.pairs = [(tensor, tensor.detach().clone()) for tensor in local]
        outer = [tensor for _, tensor in self.pairs]
        self.optimiser = torch.optim.SGD(outer, plan.outer_rate, plan.outer_momentum, nesterov=True)

    def take(self) -> None:
        for local, outer in self.pairs:
            outer.grad = outer - local.detach()
        self.optimiser.step()
        for local, outer in self.pairs:
            local.detach().copy_(outer)


def train(model: Llama, text: Any, steps: int) -> dict[str, Any]:
    plan, tensors = model.plan, list(model.weights.values())
    groups = [
        {
            "params": [each for each in tensors if each.dim() == 2],
            "weight_decay": plan.weight_decay,
        },
        {"params": [each for each in tensors if each.dim() == 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.95), eps=1e-8, fused=True)
    outer = OuterStep(plan, tensors) if plan.local_steps else None
    losses, times = [], []
    for step in range(1, steps + 1):
        batch = draw_batch(text, plan, step)
        start = time.perf_counter()
        for group in optimiser.param_groups:
            group["lr"] = rate_of(plan, step)
        loss = model.loss(batch)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        if outer and step % plan.local_steps == 0:
            outer.take()
        losses.append(loss.item())
        times.append(time.perf_counter() - start)
    return {"losses": losses, "last_loss": losses[-1], "step_seconds": statistics.median(times)}


def peak_memory_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # there, getrusage also counts the process that started this one
        return 1024 * int(status.read_text(encoding="ascii").split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    idle = peak_memory_bytes()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("weights", type=Path, help="from `train --steps 0 --output`")
    parser.add_argument("plan", type=json.loads, help="what that printed with --json")
    parser.add_argument("steps", type=int)
    parser.add_argument("--join", action="store_true", help="make Q, K and V in one product")
    arguments = parser.parse_args()
    torch.set_num_threads(2)
    plan = argparse.Namespace(**arguments.plan)
    model = Llama(plan, read_weights(arguments.weights), arguments.join)
    text = torch.frombuffer(bytearray(arguments.text.read_bytes()), dtype=torch.uint8)
    results = train(model, text, arguments.steps)
    memory = {"idle_memory_bytes": idle, "peak_memory_bytes": peak_memory_bytes()}
    json.dump({"version": torch.__version__, **results, **memory}, sys.stdout)


if __name__ == "__main__":
    main()
