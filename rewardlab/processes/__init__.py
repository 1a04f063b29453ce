"""Other processes: the pool of workers, the guard around a user's code, and the clean-up when a command ends."""
