"""Evaluation: from genomes to values, on this rank or on others."""
