"""The matcher of meaning: which rules a reply states in words of its own, and in what voice."""
