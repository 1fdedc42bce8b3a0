"""The processor on vLLM's own request state, for orders of steps that no engine here produces."""

from types import SimpleNamespace

import numpy as np
import torch
from vllm import SamplingParams
from vllm.config import ModelConfig
from vllm.v1.worker.gpu.sample.logits_processor import LogitsContext, LogitsProcRequestState

from guided.integrations.vllm import GuidedLogitsProcessor
from tests.support.vllm_engines import small_model, small_tokenizer

TOKENIZER = small_tokenizer()


class Worker:
    """Samples for one request, whose prompt is one token."""

    def __init__(self, folder, params, *, is_sharded=False):
        config = SimpleNamespace(
            model_config=ModelConfig(small_model(folder), max_model_len=16),
            parallel_config=SimpleNamespace(enable_batch_sharded_sampling=is_sharded),
        )
        self.tokens = torch.zeros((1, 16), dtype=torch.int32)
        states = LogitsProcRequestState(
            device=torch.device("cpu"),
            max_num_reqs=1,
            vocab_size=len(TOKENIZER),
            all_token_ids=SimpleNamespace(gpu=self.tokens),
            prompt_len=SimpleNamespace(np=np.ones(1)),
            prefill_len=None,
            total_len=None,
        )
        self.processor = GuidedLogitsProcessor(config, states)
        assert self.processor.add_request(0, params)

    def allowed(self, output, drafts=""):
        """The texts that may follow the output and its drafts, a character to a token."""
        ids = torch.tensor([0, *(TOKENIZER.encode(letter)[0] for letter in output + drafts)])
        self.tokens[0, : len(output) + 1] = ids[: len(output) + 1]
        local = torch.arange(len(drafts) + 1)
        context = LogitsContext(
            expanded_idx_mapping=torch.zeros_like(local),
            idx_mapping=torch.zeros(1),
            idx_mapping_np=np.zeros(1, int),
            expanded_local_pos=local,
            input_ids=ids[len(output) :],
            pos=local + len(output),
            seq_lens_upper_bound_np=np.array([len(ids)]),
        )
        logits = self.processor.apply(torch.zeros((len(local), len(TOKENIZER))), context)
        return {TOKENIZER.decode(token) for token in logits[-1].isfinite().nonzero()}


def test_a_worker_that_missed_a_step_does_not_trust_its_drafts(tmp_path):
    params = SamplingParams(extra_args={"guided_regex": "0(1234|5678)"})
    worker = Worker(tmp_path, params, is_sharded=True)
    assert worker.allowed("0", drafts="12") == {"3"}
    assert worker.allowed("056") == {"7"}


def test_a_dummy_space_that_outgrows_the_budget_only_cuts_the_text_off(tmp_path):
    arguments = {"guided_regex": " 1", "guided_leading_space": 1}  # takes two spaces
    worker = Worker(tmp_path, SamplingParams(extra_args=arguments, max_tokens=2))
    assert worker.allowed("") == {" "}
