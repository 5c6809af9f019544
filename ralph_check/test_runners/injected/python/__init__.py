"""What every Python of a verify command loads. It keeps to what Python 3.7 has."""
