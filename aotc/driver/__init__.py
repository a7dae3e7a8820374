"""What surrounds one run of the pipeline: the cache, watching, the depfile and the report."""
