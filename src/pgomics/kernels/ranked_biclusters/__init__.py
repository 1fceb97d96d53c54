"""The search for a short, ranked list of noisy biclusters; `search.find_biclusters` runs it.

Seeds (`signatures`, `coexpression`, `chains`) are refined under a pattern (`linear`, `order`),
given a valid p (`significance`), and chosen so that no cell's evidence counts twice (`ranking`).
Whatever grows with the cells lies on sheets; `memory` counts the rest.
"""
