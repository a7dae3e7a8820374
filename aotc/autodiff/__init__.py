"""Reads Slang's IR to learn what a derivative will do before Slang makes it."""
