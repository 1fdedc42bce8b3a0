"""The byte-level language that every constraint is lowered to."""
