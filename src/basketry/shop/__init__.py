"""A shop: one dataset and the parts fitted to it."""
