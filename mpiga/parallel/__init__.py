"""Everything that touches MPI. Nothing here knows about genetics."""
