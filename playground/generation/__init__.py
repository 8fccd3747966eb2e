"""From a job to a growing trace: prompts, turns and the decode loop."""
