"""Ceilings, intervals, contrasts and claims."""
