"""Shell scripts that start verl or ms-swift."""
