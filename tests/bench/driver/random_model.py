"""Writes GGUF files in the shape of Llama 3.2 1B, whose weights are random but valid blocks."""

import random
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS, VOCABULARY = 16, 2048, 8192, 32, 8, 128_256
ALIGNMENT = 32
DEVIATION = 0.02  # of a weight, so that activations stay in the range of a trained model's
POOL_BLOCKS = 65_521  # repeated through a tensor; prime, so that rows do not repeat with it
UINT32, INT32, FLOAT32, STRING, ARRAY = 4, 5, 6, 8, 9


@dataclass(frozen=True)
class BlockType:
    code: int
    weights: int
    size: int
    # The offset of each f16 scale, and the value that gives random bits a deviation of 1.
    scales: tuple[tuple[int, float], ...] = ()

    def pool(self) -> bytes:
        if self is F32:
            return struct.pack("<f", 1) * POOL_BLOCKS
        generator = random.Random(self.code)
        blocks = bytearray(generator.randbytes(POOL_BLOCKS * self.size))
        for start in range(0, len(blocks), self.size):
            factor = DEVIATION * generator.choice((-1, 1))
            for offset, scale in self.scales:
                struct.pack_into("<e", blocks, start + offset, factor * scale)
        return bytes(blocks)


F32 = BlockType(0, 1, 4)
Q4_0 = BlockType(2, 32, 18, ((0, 1 / 4.6),))
Q8_0 = BlockType(8, 32, 34, ((0, 1 / 74),))
Q4_K = BlockType(12, 256, 144, ((0, 1 / 258), (2, 7.5 / 258)))
Q6_K = BlockType(14, 256, 210, ((208, 1 / 1369),))


@dataclass(frozen=True)
class Mix:
    """The types that llama-quantize chooses for this shape."""

    file_type: int
    most: BlockType
    embedding: BlockType
    sensitive: BlockType  # values and the feed-forward output, in half of the layers


MIXES = {
    "q8_0": Mix(7, Q8_0, Q8_0, Q8_0),
    "q4_0": Mix(2, Q4_0, Q6_K, Q4_0),
    "q4_k_m": Mix(15, Q4_K, Q6_K, Q6_K),
}
SENSITIVE_LAYERS = (0, 1, 4, 7, 10, 13, 14, 15)


def tensors(mix: Mix) -> Iterator[tuple[str, BlockType, tuple[int, ...]]]:
    """Names, types and shapes, with the length of a row first."""
    kv_width = WIDTH // HEADS * KV_HEADS
    yield "output_norm", F32, (WIDTH,)
    yield "token_embd", mix.embedding, (WIDTH, VOCABULARY)
    for layer in range(LAYERS):
        finer = mix.sensitive if layer in SENSITIVE_LAYERS else mix.most
        yield f"blk.{layer}.attn_k", mix.most, (WIDTH, kv_width)
        yield f"blk.{layer}.attn_norm", F32, (WIDTH,)
        yield f"blk.{layer}.attn_output", mix.most, (WIDTH, WIDTH)
        yield f"blk.{layer}.attn_q", mix.most, (WIDTH, WIDTH)
        yield f"blk.{layer}.attn_v", finer, (WIDTH, kv_width)
        yield f"blk.{layer}.ffn_down", finer, (HIDDEN, WIDTH)
        yield f"blk.{layer}.ffn_gate", mix.most, (WIDTH, HIDDEN)
        yield f"blk.{layer}.ffn_norm", F32, (WIDTH,)
        yield f"blk.{layer}.ffn_up", mix.most, (WIDTH, HIDDEN)


def encode(value: str | float, code: int) -> bytes:
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    return struct.pack({UINT32: "<I", INT32: "<i", FLOAT32: "<f"}[code], value)


def entry(key: str, code: int, value: str | float | Sequence[str | float]) -> bytes:
    if isinstance(value, str | int | float):
        return encode(key, STRING) + struct.pack("<I", code) + encode(value, code)
    items = b"".join(encode(item, code) for item in value)
    return encode(key, STRING) + struct.pack("<IIQ", ARRAY, code, len(value)) + items


def metadata(mix: Mix) -> list[bytes]:
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    unknown, control, byte, normal = 2, 3, 6, 1
    kinds = [unknown, control, control, *[byte] * 256, *[normal] * (VOCABULARY - len(pieces))]
    pieces += [f"\u2581{index}" for index in range(len(pieces), VOCABULARY)]
    return [
        entry("general.architecture", STRING, "llama"),
        entry("general.name", STRING, "Random weights in the shape of Llama 3.2 1B"),
        entry("general.file_type", UINT32, mix.file_type),
        entry("llama.block_count", UINT32, LAYERS),
        entry("llama.context_length", UINT32, 8192),
        entry("llama.embedding_length", UINT32, WIDTH),
        entry("llama.feed_forward_length", UINT32, HIDDEN),
        entry("llama.attention.head_count", UINT32, HEADS),
        entry("llama.attention.head_count_kv", UINT32, KV_HEADS),
        entry("llama.attention.layer_norm_rms_epsilon", FLOAT32, 1e-5),
        entry("llama.rope.freq_base", FLOAT32, 500_000),
        entry("tokenizer.ggml.model", STRING, "llama"),
        entry("tokenizer.ggml.tokens", STRING, pieces),
        entry("tokenizer.ggml.scores", FLOAT32, [0] * VOCABULARY),
        entry("tokenizer.ggml.token_type", INT32, kinds),
        entry("tokenizer.ggml.bos_token_id", UINT32, 1),
        entry("tokenizer.ggml.eos_token_id", UINT32, 2),
    ]


def write(path: Path, mix: Mix) -> None:
    entries, descriptions, contents, offset = metadata(mix), [], [], 0
    for name, kind, shape in tensors(mix):
        layout = struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind.code, offset)
        descriptions.append(encode(f"{name}.weight", STRING) + layout)
        size = shape[0] // kind.weights * kind.size * (shape[1] if shape[1:] else 1)
        contents.append((kind, size))
        offset += size  # every size here is a multiple of the alignment
    counts = struct.pack("<4sIQQ", b"GGUF", 3, len(descriptions), len(entries))
    header = b"".join((counts, *entries, *descriptions))
    pools = {kind: memoryview(kind.pool()) for kind in {kind for kind, _ in contents}}

    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    with unfinished.open("wb") as file:
        file.write(header + bytes(-len(header) % ALIGNMENT))
        for index, (kind, size) in enumerate(contents):
            start, left = index * kind.size, size
            while left:
                left -= file.write(pools[kind][start : start + left])
                start = 0
    unfinished.replace(path)
