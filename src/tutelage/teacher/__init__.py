"""From a pretrained network to lessons."""
