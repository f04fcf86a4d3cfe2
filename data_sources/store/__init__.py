"""The local store of fetched inputs. docs/sources.md describes its format."""
