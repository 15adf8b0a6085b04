"""Metrics, calibration and evaluation."""
