"""What `metrics.listener` serves. A broker without that setting never imports this package."""
