"""Checks for invalid, miscoded and implausible trials."""
