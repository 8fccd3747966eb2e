"""The controls that steer a row token by token: its budget, stops and grammar. They never touch a model."""
