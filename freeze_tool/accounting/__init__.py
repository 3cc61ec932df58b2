"""A second opinion on the merge, which shares no logic with it."""
