"""Can a prompt be inferred from ordinary outputs? DORY, rewrite recovery and an XGBoost ranker."""
