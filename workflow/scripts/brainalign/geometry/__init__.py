"""RDMs, CKA and Gromov-Wasserstein, with their nulls."""
