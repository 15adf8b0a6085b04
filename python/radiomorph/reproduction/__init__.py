"""Redoing the tables, figures and side claims of Aniyan & Thorat (2017)."""
