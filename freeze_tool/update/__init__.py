"""The steps from a release to a tree's changes, put together."""
