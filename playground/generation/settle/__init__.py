"""The job that cuts a thought short at several points, and lets the model answer at each."""
