"""The multisensory-visual-haptic (MVH) model of Yildirim and Jacobs (2013)."""
