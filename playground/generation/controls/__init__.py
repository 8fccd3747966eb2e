"""What steers a row, token by token: its budget, stops and grammar. None touches a model."""
