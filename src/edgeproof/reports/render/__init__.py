"""One renderer for each format. A renderer lays out and escapes blocks, and knows no result."""
