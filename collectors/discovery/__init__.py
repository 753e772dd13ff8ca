"""Writes a game file by experiment: branch from one state with different keys, and compare RAM and pixels."""
