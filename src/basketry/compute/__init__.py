"""How heavy work runs: compiled kernels, mapped over shards on a pool of threads."""
