"""The networks of the learners that see images."""
