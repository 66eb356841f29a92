"""Harnesses for the Raft quorum, and the Go programs that judge it."""
