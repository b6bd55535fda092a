"""What all other packages build on: arrays, random streams, ranking, settings, errors and files."""
