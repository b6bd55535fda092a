"""`reuse`: a new run starts from what earlier runs have evaluated, and pays for none of it again."""
