"""Reading, packing, encoding and batching graphs. Private: import from `sksmg`."""
