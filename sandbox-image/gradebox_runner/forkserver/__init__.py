"""The warm, confined interpreter that forks a child for each check."""
