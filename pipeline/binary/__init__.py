"""The dense binary sensor."""
