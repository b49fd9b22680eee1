"""Runs whylat and its test programs on this host or in throwaway guests."""
