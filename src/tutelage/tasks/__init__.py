"""What differs between one label a sample and several."""
