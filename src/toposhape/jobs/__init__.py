"""What a user asks for, from a map to a result. Each module holds one public function."""
