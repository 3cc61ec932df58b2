"""Find the upstream commit behind a regression that an update brought."""
