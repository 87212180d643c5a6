"""What `brainalign.load` returns: tables, images, weights, predictions and plots."""
