"""Constraints, and the front ends that lower them to terms. Nothing here knows a tokenizer."""
