"""Let a person settle conflicts in whole files with markers, as after `git merge`."""
