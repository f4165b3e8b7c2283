"""The numbers behind the sentences of `explain`."""
