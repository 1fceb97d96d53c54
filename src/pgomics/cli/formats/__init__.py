"""Writers of results. Each takes Arrow tables one by one, so a result need not fit in memory."""
