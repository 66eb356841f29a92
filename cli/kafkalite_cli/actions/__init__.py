"""What single commands do, apart from reading their flags."""
