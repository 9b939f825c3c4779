"""Matrix products, with transposes and broadcast batches."""
