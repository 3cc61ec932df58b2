"""This package has errors, files, the cache and outside programs. It knows no C and no kernel."""
