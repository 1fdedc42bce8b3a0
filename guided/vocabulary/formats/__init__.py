"""One reader for each tokenizer file format."""
