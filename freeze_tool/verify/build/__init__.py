"""Building one state of a tree in one configuration, and measuring what came out."""
