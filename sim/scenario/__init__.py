"""The scenario schema, and the loading, overriding and saving of scenario files."""
