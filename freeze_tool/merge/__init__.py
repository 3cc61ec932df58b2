"""The three-way merge of C files.

`three_way.merge` takes a base and two sides, and knows nothing of kernels, releases or git. Each
command says which side is which. docs/merge.md explains it with examples.
"""
