"""Real models and tokenizers, loaded once, and tiny models for where weights do not matter."""

import shutil
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path

import torch
import transformers

import guided

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
T5 = "google/flan-t5-small"
GPT2 = "openai-community/gpt2"

_MISTRAL_FILES = {
    "tekken": ("tekken_240911.json", "tekken.json"),
    "sentencepiece": ("mistral_instruct_tokenizer_240323.model.v3", "tokenizer.model.v3"),
}


@cache
def tokenizer(name):
    """By hub name, or Mistral's: `tekken`, `sentencepiece`, or the latter `converted`."""
    if name not in (*_MISTRAL_FILES, "converted"):
        return transformers.AutoTokenizer.from_pretrained(name)
    source, target = _MISTRAL_FILES.get(name) or (
        _MISTRAL_FILES["sentencepiece"][0],
        "tokenizer.model",
    )
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(files("mistral_common") / "data" / source, Path(folder) / target)
        if name == "converted":
            return transformers.LlamaTokenizer.from_pretrained(folder, add_bos_token=True)
        return transformers.MistralCommonBackend(Path(folder) / target)


@cache
def pretrained(name):
    kind = transformers.AutoModelForSeq2SeqLM if name == T5 else transformers.AutoModelForCausalLM
    return kind.from_pretrained(name, dtype=torch.float32)


def tiny(name=SMOL, *, seed=0, surplus=0, context=2048):
    """A Llama with random weights, large enough ones for its choices to depend on the context."""
    return _tiny(name, seed, surplus, context)


@cache
def _tiny(name, seed, surplus, context):
    words = tokenizer(name)
    config = transformers.LlamaConfig(
        vocab_size=len(words) + surplus,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=context,
        initializer_range=0.5,
        bos_token_id=words.bos_token_id,
        eos_token_id=words.eos_token_id,
        pad_token_id=words.eos_token_id,
    )
    torch.manual_seed(seed)
    return transformers.LlamaForCausalLM(config).eval()


def wrapped(name):
    return guided.Model.wrap(pretrained(name), tokenizer(name))


def wrapped_tiny(name=SMOL, **shape):
    return guided.Model.wrap(tiny(name, **shape), tokenizer(name))


def user(content):
    return [{"role": "user", "content": content}]
