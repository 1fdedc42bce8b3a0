"""The model picks a Python function and its arguments, and the call is made."""

from typing import Literal

import guided


def get_weather(city: Literal["Paris", "Tokyo", "Lima"]) -> str:
    """Tells the weather in a city."""
    return f"It is sunny in {city}."


def add(first: int, second: int) -> str:
    """Adds two numbers."""
    return str(first + second)


functions = {function.__name__: function for function in (get_weather, add)}
tools = guided.Tools(list(functions.values()), format="hermes", choice="required", parallel=False)

model = guided.Model.load("HuggingFaceTB/SmolLM2-135M-Instruct")
question = [{"role": "user", "content": "What is the weather in Tokyo?"}]
for call in model.generate(question, tools, max_tokens=60).value:
    print(call.name, call.arguments, "->", functions[call.name](**call.arguments))
