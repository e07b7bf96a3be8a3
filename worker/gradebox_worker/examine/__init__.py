"""Decides which checks a program gets, runs them in a sandbox, and gathers what they find."""
