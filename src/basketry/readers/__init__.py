"""Files and frames in, a dataset out."""
