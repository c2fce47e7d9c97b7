"""What any controller needs: time, retries, tasks and logs. It knows nothing of nodes."""
