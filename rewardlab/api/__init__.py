"""The types that plugins are written against. Import them from `rewardlab` itself."""
