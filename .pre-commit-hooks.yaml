- id: freeze-import
  name: zstd still imports into the Linux kernel
  description: The import stage of `freeze check`, which needs no compiler.
  entry: freeze check --upstream . --stage import --quiet
  language: python
  files: ^(lib|contrib/linux-kernel)/
  pass_filenames: false
