"""Adapters that put the masks into other people's generation loops. Each imports its own host."""
