"""Files and frames to batches of plain columns."""
