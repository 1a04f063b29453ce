"""Find plugins, and validate their options."""

from rewardlab.registry.discovery import Registry, discover, import_file, list_plugins
from rewardlab.registry.plugin import KINDS, Kind, Plugin

__all__ = ["KINDS", "Kind", "Plugin", "Registry", "discover", "import_file", "list_plugins"]
