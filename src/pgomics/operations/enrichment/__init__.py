"""Collections of gene sets, and tests against them."""
