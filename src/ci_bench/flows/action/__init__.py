"""The GitHub Action: what runs once action.yml has installed ci-bench."""
