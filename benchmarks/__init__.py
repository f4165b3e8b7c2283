"""Times betahat beside the peers that are installed: python -m benchmarks --help."""
