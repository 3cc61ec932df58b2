"""Read upstream's releases from a git repository, a tarball or a folder, all in one way."""
