"""Events, workflow runs and their artifacts, the comment, the status and the job summary."""
