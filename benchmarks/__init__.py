"""The benchmarks. README.md, beside this file, has the methods."""
