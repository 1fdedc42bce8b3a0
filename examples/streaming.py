"""Prints an object as it grows. The token budget is tight, and the last one is still valid."""

import guided

recipe = {
    "type": "object",
    "properties": {
        "title": {"type": "string"},
        "ingredients": {"type": "array", "items": {"type": "string"}, "minItems": 2},
    },
    "required": ["title", "ingredients"],
    "additionalProperties": False,
}
request = [{"role": "user", "content": "Give the title and ingredients of a soup, as JSON."}]

model = guided.Model.load("HuggingFaceTB/SmolLM2-135M-Instruct")
shown = None
for result in model.stream(request, guided.JsonSchema(recipe, whitespace="spaced"), max_tokens=32):
    if result.value != shown:
        print(shown := result.value)
print(f"finished by {result.finish_reason} after {len(result.tokens)} tokens")
