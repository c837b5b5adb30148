"""What transformers computes. store.py runs this with the Python that it installed."""

# mypy: disable-error-code="import-not-found"

import json
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers

GREEDY_TOKENS = 64
PROMPTS = (
    "The capital of France is",
    "def fibonacci(n):\n    ",
    "In 1969, 3 astronauts flew 384,400 km. They're remembered because",
    "Übersetze ins Englische: «Le café est très chaud» 日本語 🙂\n",
    "<|im_start|>user\nExplain how a loom works.<|im_end|>\n<|im_start|>assistant\n",
)

CONTEXT, CHUNKS = 128, 3
SHAPE = {
    "vocab_size": 512,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "hidden_size": 128,
    "intermediate_size": 352,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.12,
}
# The original context is short, so that every band of frequencies matters within CONTEXT tokens.
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
QWEN_ROPE = {"rope_type": "default", "rope_theta": 1e6}
ARCHITECTURES: dict[str, dict[str, Any]] = {
    "llama": {"rope_parameters": LLAMA_3_ROPE, "tie_word_embeddings": False, "rms_norm_eps": 1e-3},
    "qwen2": {"rope_parameters": QWEN_ROPE, "tie_word_embeddings": True},
    "qwen3": {"rope_parameters": QWEN_ROPE, "tie_word_embeddings": False, "head_dim": 64},
}


def continuation(model: Any, prompt: str, prompt_ids: list[int]) -> dict[str, Any]:
    """Goes on past an end token, which `generate` would stop at or ban."""
    ids: list[int] = []
    cache = None
    for _ in range(GREEDY_TOKENS):
        output = model(torch.tensor([ids[-1:] or prompt_ids]), past_key_values=cache)
        cache = output.past_key_values
        ids.append(int(output.logits[0, -1].argmax()))
    return {"prompt": prompt, "prompt_ids": prompt_ids, "ids": ids}


def greedy(_folder: Path, checkpoint: Path) -> dict[str, Any]:
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    sequences = [continuation(model, prompt, tokenizer.encode(prompt)) for prompt in PROMPTS]
    for sequence in sequences:
        sequence["text"] = tokenizer.decode(sequence["ids"])
    return {"sequences": sequences}


def perplexity(model: Any, ids: list[int]) -> float:
    """As llama.cpp defines it: each chunk starts with BOS, and its second half is scored."""
    chunks = torch.tensor(ids[: CHUNKS * CONTEXT]).view(CHUNKS, CONTEXT)
    chunks[:, 0] = ids[0]
    logits = model(chunks).logits[:, CONTEXT // 2 : -1].double()
    loss = torch.nn.functional.cross_entropy(logits.transpose(1, 2), chunks[:, CONTEXT // 2 + 1 :])
    return float(loss.exp())


def random_model(architecture: str) -> Any:
    torch.manual_seed(1)
    config = transformers.AutoConfig.for_model(architecture, **SHAPE, **ARCHITECTURES[architecture])
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    # Gains start as ones and biases as zeros, which would hide their being left out.
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter += 0.3 * torch.randn_like(parameter)
    return model


def train_tokenizer(text: Path, folder: Path) -> Any:
    sentencepiece.SentencePieceTrainer.train(
        input=str(text),
        model_prefix=str(folder / "tokenizer"),
        model_type="bpe",
        vocab_size=SHAPE["vocab_size"],
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
    )
    return sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))


def convert(source: Path, checkpoint: Path) -> None:
    """In this process, since importing torch takes far longer than converting."""
    converter = str(source / "convert_hf_to_gguf.py")
    sys.path.insert(0, str(source))
    sys.argv = [converter, str(checkpoint), "--outtype=f32", f"--outfile={checkpoint}.gguf"]
    runpy.run_path(converter, run_name="__main__")


def random(folder: Path, source: Path, text: Path) -> dict[str, Any]:
    tokenizer = train_tokenizer(text, folder)
    sample = text.read_text(encoding="utf-8")[:4000].strip()
    (folder / "sample.txt").write_text(sample, encoding="utf-8")
    prompt = sample[:200] + " naïve 🙂"
    answers: dict[str, Any] = {}
    for architecture in ARCHITECTURES:
        model = random_model(architecture)
        checkpoint = folder / architecture
        model.save_pretrained(checkpoint)
        (checkpoint / "tokenizer.model").symlink_to("../tokenizer.model")
        convert(source, checkpoint)
        answers[architecture] = {
            **continuation(model, prompt, tokenizer.encode(prompt, add_bos=True)),
            "perplexity": perplexity(model, tokenizer.encode(sample, add_bos=True)),
            "context": CONTEXT,
            "chunks": CHUNKS,
        }
    return answers


def main() -> None:
    jobs: dict[str, Callable[..., dict[str, Any]]] = {"greedy": greedy, "random": random}
    job, (folder, *inputs) = jobs[sys.argv[1]], map(Path, sys.argv[2:])
    folder.mkdir()
    with torch.no_grad():
        answers = job(folder, *inputs)
    (folder / "answers.json").write_text(json.dumps(answers), encoding="utf-8")


if __name__ == "__main__":
    main()
