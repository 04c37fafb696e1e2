"""Traces, samplers and predictions."""
