"""Find plugins, and validate their options."""

from rewardlab.registry.discovery import Registry, discover, list_plugins
from rewardlab.registry.plugin import KINDS, Kind, Plugin

__all__ = ["KINDS", "Kind", "Plugin", "Registry", "discover", "list_plugins"]
