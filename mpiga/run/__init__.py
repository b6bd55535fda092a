"""One run from start to end: step, record, stop, checkpoint."""
