"""The built-in plugins. They load by entry point and use the public API alone, like any other."""
