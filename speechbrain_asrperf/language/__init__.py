"""Text, lexicons, n-gram models, tasks and their perplexities."""
