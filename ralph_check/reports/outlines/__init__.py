"""What a report says, whatever its layout."""
