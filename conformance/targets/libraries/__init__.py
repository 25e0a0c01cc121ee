"""Adapters for other libraries. They use only the public interface, and an entry point each."""
