"""Leaders and followers: the high watermark, the ISR, and copying logs between brokers."""
