"""`aotc init`: a first project, and specs drafted from Slang sources."""
