"""`heddle run train` against PyTorch, and its saved model under llama.cpp."""

import json
import re
from pathlib import Path
from typing import Any

from cases import HEDDLE, Case
from store import run

PEER = Path(__file__).resolve().with_name("torch_train.py")
STEPS = 50
LOSS_TOLERANCE, PERPLEXITY_TOLERANCE = 1e-4, 1e-3


class Training(Case):
    def train(self, *words: str | int | Path) -> Any:
        config = self.scratch / "heddle.conf"
        config.write_text("", encoding="utf-8")
        done = run(HEDDLE, "run", "-c", config, "train", self.store.text, "--json", *words)
        return json.loads(done.stdout)

    def assert_matches_pytorch(self, options: str) -> None:
        first = self.scratch / "first.gguf"
        plan = json.dumps(self.train(*options.split(), "--steps", 0, "--output", first))
        done = run(self.store.tools / "python", "-B", PEER, self.store.text, first, plan, STEPS)
        wanted = json.loads(done.stdout)["losses"]
        found = self.train(*options.split(), "--steps", STEPS)["losses"]
        error = max(abs(one - other) for one, other in zip(found, wanted, strict=True))
        print(f"\n  {found[0]:.4f} to {found[-1]:.4f}, off by {error:.1e}", end=" ", flush=True)
        self.assertLess(found[-1], found[0] - 2)
        self.assertLess(error, LOSS_TOLERANCE)

    def test_losses_of_the_default_model_match_pytorch(self) -> None:
        self.assert_matches_pytorch("")

    def test_losses_with_grouped_queries_decay_and_recomputation_match_pytorch(self) -> None:
        sizes = "--layers 3 --width 60 --heads 6 --kv-heads 2 --hidden 101 --context 37 --batch 5"
        self.assert_matches_pytorch(f"{sizes} --seed 7 --warmup 5 --decay 40 --recompute --eager")

    def test_losses_with_outer_steps_match_pytorch(self) -> None:
        self.assert_matches_pytorch("--local-steps 8 --rate 0.001 --outer-momentum 0.5")

    def test_llama_cpp_finds_the_same_perplexity_in_the_saved_model(self) -> None:
        model, context, chunks = self.scratch / "model.gguf", 64, 32
        self.train("--steps", 100, "--kv-heads", 2, "--output", model)
        found = self.llm(model, "--perplexity", self.store.text, "--chunks", chunks)["perplexity"]
        program = (self.store.tools / "llama-perplexity", "--no-warmup", "--no-escape")
        sizes = ("-c", context, "-b", context, "--chunks", chunks)
        done = run(*program, "-m", model, "-f", self.store.text, *sizes)
        (wanted,) = re.findall(r"Final estimate: PPL = ([0-9.]+)", done.stdout + done.stderr)
        print(f"\n  {found:.4f} against {wanted}", end=" ", flush=True)
        self.assertAlmostEqual(found / float(wanted), 1, delta=PERPLEXITY_TOLERANCE)
