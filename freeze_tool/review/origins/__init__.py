"""The origin of each line that the regenerated import adds or removes.

A line is followed back through the stages of the import until one of them accounts for it.
None means that the line has no story of its own, as with a blank line or a brace that the diff
happened to pair otherwise; it then goes with its neighbours.
"""
