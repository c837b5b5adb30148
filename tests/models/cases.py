"""`heddle run llm` against transformers and llama.cpp, on files of llama.cpp's making."""

import json
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from store import PERPLEXITY_CHUNKS, PERPLEXITY_CONTEXT, Store, run

HEDDLE = "./heddle"
REFUSED = 2
# Other vocabularies must match too, unless they are refused.
REQUIRED_VOCABULARIES = {"gpt-2", "llama-bpe", "llama-spm", "qwen2"}


class Case(unittest.TestCase):
    store: ClassVar[Store]
    types: ClassVar[Sequence[str]]
    all_vocabularies: ClassVar[bool]
    maxDiff = None

    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="heddle-")))

    def launch(
        self, *words: str | int | Path, config: str = "", check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        path = self.scratch / "heddle.conf"
        path.write_text(config, encoding="utf-8")
        return run(HEDDLE, "run", "-c", path, "llm", *words, check=check)

    def llm(self, *words: str | int | Path, config: str = "") -> Any:
        return json.loads(self.launch(*words, "--json", config=config).stdout)

    def assert_continues(self, model: Path, wanted: Sequence[Any]) -> Any:
        prompts = [word for sequence in wanted for word in ("-p", sequence["prompt"])]
        found = self.llm(model, *prompts, "-n", len(wanted[0]["ids"]), "--ignore-eos")
        for key in ("prompt_ids", "ids"):
            self.assertEqual(
                [each[key] for each in found["sequences"]], [each[key] for each in wanted], key
            )
        return found


class RealModel(Case):
    def setUp(self) -> None:
        super().setUp()
        if self.store.refusal:
            self.skipTest(self.store.refusal)

    def test_greedy_output_of_each_prompt_matches_transformers(self) -> None:
        for wanted in self.store.greedy_answers()["sequences"]:
            with self.subTest(prompt=wanted["prompt"]):
                (found,) = self.assert_continues(self.store.weights("f32"), [wanted])["sequences"]
                if "<|" not in wanted["text"]:  # control tokens are not printed
                    self.assertEqual(found["text"], wanted["text"])

    def test_greedy_output_of_all_prompts_together_matches_transformers(self) -> None:
        self.assert_continues(self.store.weights("f32"), self.store.greedy_answers()["sequences"])

    def test_perplexity_is_within_one_percent_of_llama_cpp(self) -> None:
        sizes = ("--context", PERPLEXITY_CONTEXT, "--chunks", PERPLEXITY_CHUNKS)
        for kind in self.types:
            with self.subTest(type=kind):
                wanted = self.store.peer_perplexity(kind)
                result = self.llm(self.store.weights(kind), "--perplexity", self.store.text, *sizes)
                found = result["perplexity"]
                print(f"\n  {kind}: {found:.4f} against {wanted:.4f}", end=" ", flush=True)
                self.assertAlmostEqual(found / wanted, 1, delta=0.01)

    def assert_decodes_on(self, device: str) -> None:
        # The model is sure of these tokens, so a device's own rounding cannot change them.
        words = (self.store.weights("q8_0"), "-p", "A B C D E F G", "-n", 3, "--context", 64)
        (wanted,) = self.llm(*words)["sequences"]
        self.assertEqual(wanted["text"], " H I J")
        stats = self.scratch / "stats.json"
        profiler = f'plugin = "stats"; format = "json"; output = {json.dumps(str(stats))};'
        config = f"devices = ({{ {device} }}); profilers = ({{ {profiler} }});"
        self.assertEqual(self.llm(*words, config=config)["sequences"], [wanted])
        (used,) = json.loads(stats.read_bytes())["devices"]
        self.assertGreater(used["launches"], 0)

    def test_decodes_on_opencl(self) -> None:
        if not Path(".libs/heddle/heddle-device-opencl.so").exists():
            self.skipTest("the opencl plugin was not built")
        self.assert_decodes_on('plugin = "opencl"; device = "0";')

    def test_decodes_on_the_ascend_simulator(self) -> None:
        self.assert_decodes_on('plugin = "ascend-sim";')


class RandomWeights(Case):
    def assert_matches(self, architecture: str) -> None:
        wanted = self.store.random_answers()[architecture]
        model = self.store.folder / "random" / f"{architecture}.gguf"
        self.assertEqual(self.assert_continues(model, [wanted])["architecture"], architecture)
        sizes = ("--context", wanted["context"], "--chunks", wanted["chunks"])
        found = self.llm(model, "--perplexity", model.with_name("sample.txt"), *sizes)
        self.assertAlmostEqual(found["perplexity"] / wanted["perplexity"], 1, delta=1e-4)

    def test_llama_with_scaled_rope_and_its_own_output_matches_transformers(self) -> None:
        self.assert_matches("llama")

    def test_qwen2_matches_transformers(self) -> None:
        self.assert_matches("qwen2")

    def test_qwen3_matches_transformers(self) -> None:
        self.assert_matches("qwen3")


class Tokenizer(Case):
    def matches_or_is_refused(self, vocabulary: Path) -> bool:
        *texts, _ = Path(f"{vocabulary}.inp").read_bytes().split(b"\n__ggml_vocab_test__\n")
        lines = Path(f"{vocabulary}.out").read_text(encoding="ascii").splitlines()
        self.assertTrue(texts)
        path = self.scratch / "text"
        for text, line in zip(texts, lines, strict=True):
            path.write_bytes(text)
            done = self.launch(vocabulary, "--tokenize", path, check=False)
            if done.returncode == REFUSED and text is texts[0]:
                self.assertRegex(done.stderr, r"tokenizer.*['\"][\w-]+['\"]")
                return False
            self.assertEqual((done.returncode, done.stdout.split()), (0, line.split()), text)
        return True

    def test_matches_the_vectors_of_llama_cpp(self) -> None:
        matched = set()
        for inputs in sorted(self.store.source.glob("models/ggml-vocab-*.gguf.inp")):
            name = inputs.name.removeprefix("ggml-vocab-").removesuffix(".gguf.inp")
            if name not in REQUIRED_VOCABULARIES and not self.all_vocabularies:
                continue
            with self.subTest(vocabulary=name):
                if self.matches_or_is_refused(inputs.with_suffix("")):
                    matched.add(name)
        print(f"\n  matched: {', '.join(sorted(matched))}", end=" ", flush=True)
        self.assertLessEqual(REQUIRED_VOCABULARIES, matched)
