"""The likelihood of one participant's responses under an observer."""
