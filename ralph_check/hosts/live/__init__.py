"""What the live plays of all hosts share: a real client, against a scripted model on loopback."""
