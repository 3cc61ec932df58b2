"""Take the changes that another kernel made to its own copy, for `import --from-kernel`.

`read` finds them in the other tree, and writes them down as a `record`. `take` merges them into
the release, which then is the target of this tree's ordinary merge. That is why a change that both
kernels have is made once. `report` says what became of each.

The import works from the record alone, and the record travels in the patch. So a review can repeat
the import without the other tree.
"""
