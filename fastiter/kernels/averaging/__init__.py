"""The least-squares fits of a model space."""
