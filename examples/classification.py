"""Labels reviews with an encoder-decoder model. The answer is always one of the labels."""

import guided

reviews = [
    "The battery lasts all week and the screen is gorgeous.",
    "It broke after two days and nobody answered my emails.",
    "Best purchase I have made this year.",
]
prompts = [f"Review: {review}\nIs this review positive or negative?" for review in reviews]

model = guided.Model.load("google/flan-t5-small")
results = model.generate_batch(prompts, guided.Choice(["positive", "negative"]))
for review, result in zip(reviews, results, strict=True):
    print(f"{result.text:10}{review}")
