"""One module for each tool. Its `read` gives a file's statements, or None if the file is not that tool's."""
