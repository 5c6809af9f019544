"""What passes between the client and a Stop hook: replies, transcripts and state files."""
