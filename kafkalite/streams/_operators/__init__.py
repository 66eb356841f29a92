"""What runs each kind of step. An operator takes a batch of rows and forwards a batch."""
