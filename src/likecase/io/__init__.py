"""Read files, containers and servers as images, masks, tables and reports."""
