"""The types and helpers that plugins use. Import them from `rewardlab` itself."""
