"""Keeps count of ingredients."""
