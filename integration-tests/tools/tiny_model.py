"""Writes a two-layer Llama with random weights, in GGUF, to the path in the first argument."""

import sys

import gguf
import numpy

WIDTH, FEED_FORWARD, HEADS, LAYERS = 128, 256, 2, 2

random = numpy.random.default_rng(1)
writer = gguf.GGUFWriter(sys.argv[1], "llama")


def add_matrix(name, rows, columns):
    weights = random.normal(0, columns**-0.5, (rows, columns))
    writer.add_tensor(f"{name}.weight", weights.astype(numpy.float32))


def add_norm(name):
    writer.add_tensor(f"{name}.weight", numpy.ones(WIDTH, numpy.float32))


writer.add_context_length(256)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(FEED_FORWARD)
writer.add_block_count(LAYERS)
writer.add_head_count(HEADS)
writer.add_layer_norm_rms_eps(1e-5)

# Printable characters only, so that whatever the model says is text.
special = {
    "<unk>": gguf.TokenType.UNKNOWN,
    "<s>": gguf.TokenType.CONTROL,
    "</s>": gguf.TokenType.CONTROL,
    "<0x0A>": gguf.TokenType.BYTE,
}
printable = ["\u2581", *map(chr, range(ord("!"), ord("~") + 1))]
tokens = special | dict.fromkeys(printable, gguf.TokenType.NORMAL)
writer.add_tokenizer_model("llama")
writer.add_token_list(list(tokens))
writer.add_token_types(list(tokens.values()))

add_matrix("token_embd", len(tokens), WIDTH)
add_matrix("output", len(tokens), WIDTH)
add_norm("output_norm")
for layer in range(LAYERS):
    add_norm(f"blk.{layer}.attn_norm")
    for part in ["q", "k", "v", "output"]:
        add_matrix(f"blk.{layer}.attn_{part}", WIDTH, WIDTH)
    add_norm(f"blk.{layer}.ffn_norm")
    add_matrix(f"blk.{layer}.ffn_gate", FEED_FORWARD, WIDTH)
    add_matrix(f"blk.{layer}.ffn_up", FEED_FORWARD, WIDTH)
    add_matrix(f"blk.{layer}.ffn_down", WIDTH, FEED_FORWARD)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
