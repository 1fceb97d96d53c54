"""The analyses: each joins kernels and generated SQL over the `Database` protocol."""
