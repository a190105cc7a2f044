"""What every audit is made of, and the one runner that runs them all."""
