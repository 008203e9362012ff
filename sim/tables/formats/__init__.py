"""File formats. Each reader returns sheets, whose text is not yet interpreted."""
