"""Running other people's programs in a scratch folder, confined and within bounds."""
