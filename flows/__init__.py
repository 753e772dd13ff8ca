"""The Prefect flows, and what starts them. Each folder below does one job for them."""
