"""The papers as lists of runs with their published figures, measured results, and benchmarks."""
