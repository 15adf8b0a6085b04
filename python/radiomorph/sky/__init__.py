"""Regridding, the beam, the noise and islands of emission."""
