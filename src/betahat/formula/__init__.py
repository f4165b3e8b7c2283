"""Formula text to terms. Nothing here knows about data, and no text is run as code."""
