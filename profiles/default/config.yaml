# Applied to every run. It would override --profile, so it sets no cores or resources.
show-failed-logs: true
rerun-incomplete: true
scheduler: greedy
