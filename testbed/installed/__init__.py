"""A cluster on which the chart's Deployments really run, and a load of pods for it."""
