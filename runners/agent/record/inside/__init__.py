"""What runs in the sandbox, beside the repository's code. Saved calls are pickles, and are loaded nowhere else."""
