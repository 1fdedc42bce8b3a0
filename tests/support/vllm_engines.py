"""Tiny random models, and vLLM engines around them that leave nothing running."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import openai
import psutil
import tokenizers
import transformers

PROCESSOR = "guided.integrations.vllm:GuidedLogitsProcessor"
NGRAM_DRAFTS = {"method": "ngram", "num_speculative_tokens": 2, "prompt_lookup_min": 1}
_START_SECONDS = 400
_SETTINGS = {
    "dtype": "float32",
    "enforce_eager": True,
    "load_format": "dummy",
    "kv_cache_memory_bytes": 2**24,
    "gpu_memory_utilization": 0.05,
    "max_model_len": 256,
    "max_num_seqs": 16,
    "max_num_batched_tokens": 256,
}
_CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.content }}<|im_end|>{% endfor %}"
    "<|im_start|><think>{% if not enable_thinking %}</think>{% endif %}"
)
_CORPUS = 'The quick brown fox said {"name": "weather", "arguments": {"city": "Oslo", "days": 12}}'


def small_tokenizer():
    """Byte-level, with Qwen's markers. `<tool_call>` is a control token and `<think>` is text."""
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = byte_level(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        initial_alphabet=byte_level.alphabet(),
        special_tokens=["<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>"],
        show_progress=False,
    )
    tokenizer.train_from_iterator([_CORPUS], trainer)
    tokenizer.add_tokens(["<think>", "</think>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", chat_template=_CHAT_TEMPLATE
    )


def small_model(folder):
    tokenizer = small_tokenizer()
    tokenizer.save_pretrained(folder)
    return _with_config(folder, len(tokenizer) + 40, tokenizer.eos_token_id)  # padded, as many are


def mistral_model(folder, tokenizer_file):
    is_tekken = tokenizer_file.suffix == ".json"
    name = "tekken.json" if is_tekken else f"tokenizer.model{tokenizer_file.suffix}"
    shutil.copy(tokenizer_file, folder / name)
    return _with_config(folder, 131_072 if is_tekken else 32_768, 2)


def _with_config(folder, vocab_size, stop_token):
    transformers.LlamaConfig(
        architectures=["LlamaForCausalLM"],
        vocab_size=vocab_size,
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=2,
        tie_word_embeddings=True,
        eos_token_id=stop_token,
    ).save_pretrained(folder)
    return str(folder)


@contextmanager
def offline(model, **settings):
    from vllm import LLM

    llm = LLM(model, **_SETTINGS | settings)
    try:
        yield llm
    finally:
        llm.llm_engine.engine_core.shutdown()


@dataclass
class Server:
    client: openai.OpenAI
    url: str
    log: Path

    def metric(self, name):
        lines = httpx.get(f"{self.url}/metrics", trust_env=False).text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"vllm:{name}{{"))


@contextmanager
def served(model, environment=None, **settings):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = _SETTINGS | {"host": "127.0.0.1", "port": port, "served_model_name": "m"} | settings
    command = [Path(sys.executable).with_name("vllm"), "serve", model, "--log-error-stack"]
    for name, value in settings.items():
        command.append(f"--{name.replace('_', '-')}")
        if value is not True:
            command.append(value if isinstance(value, str) else json.dumps(value))
    url, log = f"http://127.0.0.1:{port}", Path(model) / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | (environment or {}),
            start_new_session=True,
        )
    try:
        _wait_until_healthy(process, url, log)
        assert _listening_addresses(process.pid) == {"127.0.0.1"}
        with openai.OpenAI(
            base_url=f"{url}/v1",
            api_key="none",
            max_retries=0,
            timeout=_START_SECONDS,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        ) as client:
            yield Server(client, url, log)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _wait_until_healthy(process, url, log):
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(f"{url}/health", trust_env=False).is_success:
                return
        time.sleep(0.5)
    raise RuntimeError(f"vLLM did not start:\n{log.read_text()[-8000:]}")


def _listening_addresses(pid):
    server = psutil.Process(pid)
    return {
        connection.laddr.ip
        for process in (server, *server.children(recursive=True))
        if process.status() != psutil.STATUS_ZOMBIE
        for connection in process.net_connections("tcp")
        if connection.status == psutil.CONN_LISTEN
    }
