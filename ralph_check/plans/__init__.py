"""DPM databases and PRD files, read into one plan model."""
