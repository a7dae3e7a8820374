"""Random differentiable programs, each run through aotc and through torch. See __main__.py for the commands."""
