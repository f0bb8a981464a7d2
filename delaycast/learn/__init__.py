"""The network and its optimisers: arrays in, weights out."""
