"""Commands that look and change nothing: checks, estimates, benchmarks and the plan of a run."""
