"""These modules work on matrices in dense or in sparse storage."""
