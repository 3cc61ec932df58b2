"""Check the report of a merge against the files, with none of the merge's logic.

The accounting is a second opinion, so it has its own reading of C and its own verdicts. It shares
only `csource/` with the merge. Start at `run.account`; docs/accounting.md has an example.
"""
