"""Reads a kernel's indices from its SPIR-V: which cannot leave their tensors, and which calls can run in place."""
