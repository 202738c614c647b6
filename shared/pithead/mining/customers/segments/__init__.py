"""Who the customers are: segments by recency, frequency and spend."""
