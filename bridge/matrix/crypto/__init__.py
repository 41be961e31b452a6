"""End-to-end encryption. Its whole state is a `Vault`; docs/security.md says what it protects."""
