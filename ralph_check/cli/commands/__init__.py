"""The commands. `main` imports a module only when one of its commands is used."""
