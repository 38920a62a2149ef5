"""What a case and a fixture are, how they are scheduled, and how findings become results."""
