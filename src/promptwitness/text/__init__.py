"""Text as numbers: normal forms, words, kernels and embeddings."""
