"""From a `Result` to a file, whole or not at all."""
