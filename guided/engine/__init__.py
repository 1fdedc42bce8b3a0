"""The automaton and its masks, in numba. It knows no schema and no host.

Read `arena`, `terms`, `derivatives`, `trie` and `masks` first; `engine` is the Python side.
"""
