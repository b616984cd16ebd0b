"""Tell from their pixels whether two pictures are copies."""
