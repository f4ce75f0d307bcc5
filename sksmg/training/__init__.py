"""Training on a private skorch net. Nothing here is public."""
