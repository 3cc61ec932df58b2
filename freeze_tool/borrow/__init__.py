"""Taking the changes that another kernel made to its own copy: `import --from-kernel`.

    other kernel ─► read ─► record ─► onto the release ─► the usual merge with this tree

The import works from the record alone, and the record travels in the patch. So a review repeats
the import without the other tree. This tree's merge then meets the other kernel's changes as part
of its target, which is why one that both have is made once.
"""
