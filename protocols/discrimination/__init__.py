"""`kind: discrimination`: 2IFC and oddity experiments, with constant stimuli or adaptive tracks."""
