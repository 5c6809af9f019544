"""What every Node of a verify command loads."""
