"""Google's Gemini CLI, whose name for the Stop event is AfterAgent."""
