"""One public function per command. Each validates its arguments, computes a result and saves it."""
