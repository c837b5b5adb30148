"""Checks `heddle run llm` against transformers and llama.cpp, and training against PyTorch.

Run it through `make check-models MODELS_ARGS='...'`. The first run installs about 2 GB of tools
with micromamba, and downloads a model. If the model hub refuses, the tests of that model are
skipped, with the reason.
"""

import argparse
import sys
import unittest
from collections.abc import Sequence
from pathlib import Path

import cases
import gradient_cases
import train_cases
from store import Store, StoreError

TYPES = ("q8_0", "q4_0", "q4_k_m", "q4_1", "q5_k_m", "q5_0", "q5_1", "q6_k", "f16", "bf16")
# Between them, these files hold every quantised type of tensor.
USUAL_TYPES = TYPES[:5]
SUITES = {"llm": [cases], "training": [gradient_cases, train_cases]}


def parse_types(text: str) -> list[str]:
    kinds = list(TYPES) if text == "all" else text.split(",")
    if unknown := [kind for kind in kinds if kind not in TYPES]:
        raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(TYPES)}")
    return kinds


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="check-models", description=__doc__)
    parser.add_argument("folder", type=Path, help="where downloads and model files are kept")
    parser.add_argument(
        "--types",
        type=parse_types,
        default=USUAL_TYPES,
        help=f"all, or some of {','.join(TYPES)} (default: {','.join(USUAL_TYPES)})",
    )
    parser.add_argument(
        "--text",
        type=Path,
        default=Path("/usr/share/common-licenses/GPL-3"),
        help="what perplexity is measured on (default: %(default)s)",
    )
    parser.add_argument(
        "--all-vocabularies",
        action="store_true",
        help="also the other vocabularies of llama.cpp's tests, which must match or be refused",
    )
    parser.add_argument(
        "--suite",
        choices=SUITES,
        help="run only that one; training needs no download but the tools",
    )
    parser.add_argument("-k", metavar="WORD", help="run only the tests whose names hold it")
    parser.add_argument(
        "--prepare",
        choices=("downloads", "weights", "answers"),
        help="run no test: only fetch, make the GGUF files, or also get the peers' answers",
    )
    return parser.parse_args()


def prepare(store: Store, stage: str, types: Sequence[str]) -> None:
    print(f"models: llama.cpp's source is in {store.source}")
    print(f"models: {store.refusal or f'the model is in {store.checkpoint}'}", flush=True)
    if stage == "weights":
        for kind in types:
            store.weights(kind)
    elif stage == "answers":
        store.random_answers()
        if not store.refusal:
            store.greedy_answers()
            for kind in types:
                store.peer_perplexity(kind)


def run_suites(names: Sequence[str], word: str | None) -> unittest.TestResult:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word or ''}*"]
    tests = [loader.loadTestsFromModule(module) for name in names for module in SUITES[name]]
    return unittest.TextTestRunner(verbosity=2).run(unittest.TestSuite(tests))


def main() -> int:
    arguments = parse_arguments()
    store = Store(arguments.folder.resolve(), arguments.text.resolve())
    try:
        print(f"models: the tools are in {store.tools}", flush=True)
        if arguments.suite != "training":
            prepare(store, arguments.prepare or "downloads", arguments.types)
    except StoreError as error:
        print(f"models: {error}", file=sys.stderr)
        return 1
    if arguments.prepare:
        return 0
    cases.Case.store, cases.Case.types = store, arguments.types
    cases.Case.all_vocabularies = arguments.all_vocabularies
    result = run_suites([arguments.suite] if arguments.suite else list(SUITES), arguments.k)
    return 0 if result.wasSuccessful() and result.testsRun else 1


if __name__ == "__main__":
    sys.exit(main())
