"""Decide whether a patched tree builds, by asking kbuild and the tree's compiler.

    which objects, under which options? -> compile them -> do the symbols resolve? -> findings

The judge gives a verdict and never shapes the diff, or two machines would make different patches.
Start reading at judge.py.
"""
