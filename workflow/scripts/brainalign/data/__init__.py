"""Stimuli, recordings and spaces."""
