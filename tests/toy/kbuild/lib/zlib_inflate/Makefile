# Nothing to build: the header is all there is.
