"""What the probe and the gate report."""
