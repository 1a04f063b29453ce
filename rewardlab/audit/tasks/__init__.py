"""The audit of a task: probes from each true answer, put to guarded rewards, weighed, and put into words."""
