"""The immutable dataset: id maps, shards of customers and a clock."""
