"""A recipe's rewards and boards in other trainers: see the modules `trl`, `verl` and `easyr1`."""
