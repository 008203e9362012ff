"""`kind: questions`: experiments that present one stimulus per trial and ask questions about it."""
