"""OpenAI's Codex CLI. Every rule here was measured on the real client."""
