- id: freeze-import
  name: zstd still imports into the Linux kernel
  description: The import stage of `freeze check`, which needs no compiler.
  entry: freeze check --upstream . --stage import --quiet
  language: python
  # pre-commit never matches a deleted file against `files`. When none of the library's files has
  # changed, the answer comes from freeze's cache.
  always_run: true
  pass_filenames: false
