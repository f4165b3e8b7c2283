"""Effects with any number of levels, taken out of the columns in place of being dummies."""
