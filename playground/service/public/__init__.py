"""What public mode allows, and the limits on what a stranger sends."""
