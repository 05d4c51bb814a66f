"""Label files of every format, as rows of text whose columns are found by what they hold."""
