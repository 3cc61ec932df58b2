"""Git repositories, tarballs and folders, as one kind of source."""
