"""Every differentiable operation's value and gradients against PyTorch's."""

import json
from pathlib import Path

from cases import Case
from store import run

PEER = Path(__file__).resolve().with_name("torch_gradients.py")
TOLERANCE = 1e-5


class Gradients(Case):
    def assert_match_on(self, device: str, word: str = "") -> None:
        printed = self.scratch / "gradients.json"
        done = run("tests/autodiff/print", f"devices = ({{ {device} }});", word)
        printed.write_text(done.stdout, encoding="utf-8")
        errors = json.loads(run(self.store.tools / "python", "-B", PEER, printed, word).stdout)
        self.assertTrue(errors)
        for name, found in errors.items():
            for part, error in enumerate(found):
                with self.subTest(model=name, part=f"gradient {part}" if part else "value"):
                    self.assertLess(error, TOLERANCE)
        worst = max(max(found) for found in errors.values())
        print(f"\n  {len(errors)} models, off by {worst:.1e}", end=" ", flush=True)

    def test_gradients_on_cpu_match_pytorch(self) -> None:
        self.assert_match_on('plugin = "cpu";')

    def test_complex_gradients_on_opencl_match_pytorch(self) -> None:
        if not Path(".libs/heddle/heddle-device-opencl.so").exists():
            self.skipTest("the opencl plugin was not built")
        self.assert_match_on('plugin = "opencl"; device = "0";', "complex")
