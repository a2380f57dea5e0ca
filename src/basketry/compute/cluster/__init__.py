"""A Dask cluster: shards as futures, which Dask makes again if their worker is lost."""
