"""Put together the steps that lead from a release to a tree's changes."""
