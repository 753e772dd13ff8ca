"""The dataset's batches and versions, in DVC and on the remote."""
