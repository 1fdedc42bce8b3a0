"""A small model answers under a regex, and then fills in a pydantic model."""

from typing import Literal

from pydantic import BaseModel, Field

import guided


class Person(BaseModel):
    name: str = Field(max_length=40)
    age: int = Field(ge=0, le=120)
    job: Literal["doctor", "teacher", "engineer", "farmer"]


model = guided.Model.load("HuggingFaceTB/SmolLM2-135M-Instruct")

question = "In which year did people first land on the Moon?"
year = model.generate([{"role": "user", "content": question}], guided.Regex(r"\d{4}"))
print(question, year.text, sep="\n", end="\n\n")

request = "Describe this person in JSON: Maria Lopez is a 34-year-old teacher."
person = model.generate([{"role": "user", "content": request}], Person)
print(request, repr(person.value), sep="\n")
