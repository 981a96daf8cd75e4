"""Events, the comment and the job summary."""
