"""Weft's benchmarks, and what they need to run the other tracers."""
