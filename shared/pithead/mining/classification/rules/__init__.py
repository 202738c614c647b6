"""What the rule learners share: ranges for numbers, bitmaps of rows, and one kind of model."""
