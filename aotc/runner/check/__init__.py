"""`aotc run --check`: a kernel's derivatives against finite differences, and each device against the others."""
