"""`vllm serve` with two data-parallel engines, each a pipeline of two workers; Llama's parser."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.vllm_cases import CASES, TOOLS, as_xargs, is_person
from tests.support.vllm_engines import PROCESSOR, served, small_model


def test_no_process_relies_on_another(tmp_path):
    with (
        served(
            small_model(tmp_path),
            logits_processors=PROCESSOR,
            data_parallel_size=2,
            data_parallel_address="127.0.0.1",
            api_server_count=1,
            pipeline_parallel_size=2,
            enable_auto_tool_choice=True,
            tool_call_parser="llama3_json",
        ) as server,
        ThreadPoolExecutor(8) as pool,
    ):

        def ask(rank, **body):
            messages = [{"role": "user", "content": "Hi"}]
            response = server.client.chat.completions.create(
                model="m",
                messages=messages,
                seed=rank,
                extra_body=body,
                extra_headers={"X-data-parallel-rank": str(rank)},
            )
            return response.choices[0].message

        kind, constraint, check = CASES[1]
        bodies = [
            {"structured_outputs": {kind: constraint}},
            {"vllm_xargs": as_xargs(kind, constraint)},
        ]
        answers = [pool.submit(ask, rank, **body) for rank in (0, 1) for body in bodies]
        greet = {"type": "function", "function": {"name": "greet"}}
        (call,) = ask(1, tools=TOOLS, tool_choice=greet).tool_calls
        assert call.function.name == "greet" and is_person(call.function.arguments)
        assert all(check(answer.result().content) for answer in answers)
        assert "guided leaves" not in server.log.read_text()
