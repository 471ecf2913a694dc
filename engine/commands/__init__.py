"""The commands of the command line. Each parses, calls one public function and returns its result."""
