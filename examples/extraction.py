"""Pulls typed records out of short messages, as one batch."""

from pydantic import BaseModel, Field

import guided


class Order(BaseModel):
    customer: str = Field(max_length=30)
    item: str = Field(max_length=30)
    quantity: int = Field(ge=1, le=999)


def chat(message: str) -> list[dict[str, str]]:
    return [
        {"role": "system", "content": "Write the order in each message as JSON."},
        {"role": "user", "content": "Hi, this is Lena. Please send me 4 chairs."},
        {"role": "assistant", "content": '{"customer": "Lena", "item": "chairs", "quantity": 4}'},
        {"role": "user", "content": message},
    ]


messages = ["Omar here. I would like 12 notebooks.", "My name is Priya and I need 3 lamps."]

model = guided.Model.load("HuggingFaceTB/SmolLM2-135M-Instruct")
# With fixed whitespace the keys are dictated, and cost the model one pass each.
schema = guided.JsonSchema(Order, whitespace="spaced")
for result in model.generate_batch(map(chat, messages), schema, max_tokens=60):
    print(repr(result.value))
