"""Text models, confounds, resampling and delays."""
