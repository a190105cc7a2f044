"""How much does one in-context example leak? ContextLeak (Choi et al., arXiv 2512.16059)."""
