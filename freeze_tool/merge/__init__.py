"""The three-way merge of C files, and what an import needs around it.

`three_way.merge` takes a base and two sides, and knows nothing of kernels, releases or git.
`library` puts a kernel's copy on its left, `changes` words the verdicts as an import does, and
`resolutions` holds the user's answers to conflicts. docs/judging.md explains it all with examples.
"""
