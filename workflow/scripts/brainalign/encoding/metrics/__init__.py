"""One module for each way to score a fitted model. study/metrics.py lists them."""
