"""A vLLM plugin that supplies, in plain torch, the native CPU code that the CUDA wheel lacks.

Attention, top-k, top-p and the random draw are replaced. The server, the scheduler, the model
runner, the logits processors and the bitmask and rejection kernels are vLLM's own; Triton's
interpreter runs the kernels.
"""

import socket

import torch


def prepare():
    _replace_attention()
    _replace_sampling()
    _accept_integer_masks()
    _keep_gpu_settings()
    _share_memory_nodes()
    _keep_stores_on_loopback()


def _replace_attention():
    from vllm.v1.attention.backends import cpu_attn

    cpu_attn.ops.cpu_attn_get_scheduler_metadata = lambda **layout: None
    cpu_attn.CPUAttentionBackendImpl.do_kv_cache_update = _write_cache
    cpu_attn.CPUAttentionBackendImpl.forward = _causal_attention


def _by_slot(kv_cache):
    """The same memory as [slot, key or value, head, channel]."""
    _, heads, _, width = kv_cache.shape
    return kv_cache.view(-1, 2, heads, width // 2)


def _write_cache(self, layer, key, value, kv_cache, slot_mapping):
    real = slot_mapping >= 0
    pairs = torch.stack((key, value), dim=1)[: len(slot_mapping)]
    _by_slot(kv_cache)[slot_mapping[real]] = pairs[real]


def _causal_attention(self, layer, query, key, value, kv_cache, attn_metadata, output, **scales):
    if attn_metadata is None:
        return output
    block_size = kv_cache.shape[2]
    bounds = attn_metadata.query_start_loc.tolist()
    for request, length in enumerate(attn_metadata.seq_lens.tolist()):
        new = slice(bounds[request], bounds[request + 1])
        places = torch.arange(length)
        blocks = attn_metadata.block_table[request, places // block_size]
        past = _by_slot(kv_cache)[blocks * block_size + places % block_size]
        keys, values = past.repeat_interleave(query.shape[1] // past.shape[2], dim=2).unbind(1)
        scores = torch.einsum("qhc,khc->hqk", query[new], keys) * self.scale
        future = places > places[length - (new.stop - new.start) :, None]
        weights = scores.masked_fill(future, -torch.inf).softmax(-1)
        output[new] = torch.einsum("hqk,khc->qhc", weights, values)
    return output


def _replace_sampling():
    """These kernels take seconds a step in the interpreter."""
    from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch
    from vllm.v1.worker.gpu.sample import sampler, states

    sampler.gumbel_sample = _sample
    for module in (sampler, states):
        module.apply_top_k_top_p = apply_top_k_top_p_pytorch


def _sample(logits, slots, temperatures, seeds, positions, **options):
    tokens = logits.argmax(-1)
    for row in temperatures[slots].nonzero().flatten().tolist():
        seed = (int(seeds[slots[row]]) * 1_000_003 + int(positions[row])) % 2**63
        chances = logits[row].float().softmax(-1)
        tokens[row] = torch.multinomial(chances, 1, generator=torch.Generator().manual_seed(seed))
    return tokens


def _accept_integer_masks():
    """The interpreter makes integers of `scalar & vector` booleans, and cannot index by them."""
    from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

    load, store = InterpreterBuilder.create_masked_load, InterpreterBuilder.create_masked_store

    def boolean(mask):
        return TensorHandle(mask.data != 0, mask.dtype)

    def masked_load(self, pointers, mask, *rest):
        return load(self, pointers, boolean(mask), *rest)

    def masked_store(self, pointers, values, mask, *rest):
        return store(self, pointers, values, boolean(mask), *rest)

    InterpreterBuilder.create_masked_load = masked_load
    InterpreterBuilder.create_masked_store = masked_store


def _keep_gpu_settings():
    """The CPU platform would turn async scheduling off, and give a lone worker its own process."""
    from vllm.platforms.cpu import CpuPlatform

    adjust_for_cpu = CpuPlatform.check_and_update_config

    def adjust(config):
        scheduler, parallel = config.scheduler_config, config.parallel_config
        kept = scheduler.async_scheduling, parallel.distributed_executor_backend
        adjust_for_cpu(config)
        scheduler.async_scheduling, parallel.distributed_executor_backend = kept
        config.kernel_config.enable_jit_warmup = False

    CpuPlatform.check_and_update_config = staticmethod(adjust)


def _share_memory_nodes():
    """vLLM would bind each data-parallel worker to a NUMA node of its own."""
    from vllm.utils import cpu_resource_utils

    nodes_for = cpu_resource_utils.get_worker_memory_nodes
    cpu_resource_utils.get_worker_memory_nodes = lambda assigned: nodes_for(None)
    torch.ops._C.init_cpu_memory_env = lambda nodes: None


def _keep_stores_on_loopback():
    """Unless it is given a socket, torch's store listens on every interface, whatever its host."""
    from vllm.distributed import utils

    create = utils.create_tcp_store

    def create_on_loopback(host, port, listen_socket=None, **options):
        if listen_socket is None and options.get("is_master"):
            listen_socket = socket.create_server(("127.0.0.1", port))
            port = listen_socket.getsockname()[1]
        return create(host, port, listen_socket, **options)

    utils.create_tcp_store = create_on_loopback
