"""Correlation between the rows of matrices. A row is a *variable*; a column is called a sample.

`profiles` turns values into scores and `coefficients` turns scores into r. `sweep` visits all
pairs tile by tile, `search` finds the strong ones by way of the float32 bounds of `screen`, and
`pvalues` and `fdr` test them. `shares` and `on_shard` spread a search over shards.
Compiled code is in `scores`, `screen_loops` and `heaps`.
"""
