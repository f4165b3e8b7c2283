"""Terms bound to data: the sample, levels and frozen transforms. A batch in, a block out."""
