"""From TOML to a frozen, typed plan."""
