"""Whether a fit can be trusted: codes and numbers, which `present.checks` puts into words."""
